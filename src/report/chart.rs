//! Line charts with error bars. This computes their pixel coordinates for the SVG template.

use std::ops::RangeInclusive;

use minijinja::{Value, context};
use sentsh_runtime::text::excerpt;
use sentsh_statistics::Metric;

pub const WIDTH: f64 = 360.0;
/// The height of the plotting area, unless the y axis is categorical.
const HEIGHT: f64 = 200.0;
/// The margin above the plotting area.
const TOP: f64 = 6.0;
/// The height of one category of a categorical y axis.
const ROW_HEIGHT: f64 = 20.0;
/// The approximate width of a character in a tick label.
pub const CHARACTER_WIDTH: f64 = 6.4;
/// The number of colour classes in `palette.css`.
const COLOURS: usize = 10;
/// The colour of a dashed line that other series are compared with.
pub const REFERENCE_COLOUR: usize = usize::MAX;

/// One chart.
pub struct Chart {
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    pub series: Vec<Series>,
}

/// The title and the scale of an axis.
pub struct Axis(pub String, pub Scale);

pub enum Scale {
    /// Its ticks are at least 1 apart, so that a tiny difference does not fill the chart.
    Linear,
    /// Linear, with no tick below the first value.
    Count,
    /// Linear, with ticks that may be as little as 0.01 apart.
    Fine,
    Logarithmic,
    /// Categorical: the values 0, 1, 2 and so on are shown as these names.
    Named(Vec<String>),
}

/// Points of one colour, joined by a line.
pub struct Series {
    /// Its entry in the legend. Series of the same name have the same colour.
    pub name: String,
    pub colour: usize,
    pub points: Vec<Point>,
}

pub struct Point {
    /// Its x and y values.
    pub at: [f64; 2],
    /// The ends of its error bar.
    pub error_bar: Option<[[f64; 2]; 2]>,
    pub tooltip: String,
}

impl Point {
    /// A point without an error bar.
    pub fn new(at: [f64; 2], tooltip: String) -> Point {
        Point { at, error_bar: None, tooltip }
    }

    /// The `score` of `name`, with its `interval` as the error bar. `locate` gives the x and y of a plotted score.
    pub fn of_score(
        name: &str,
        metric: Metric,
        score: f64,
        interval: [f64; 2],
        locate: impl Fn(f64) -> [f64; 2],
    ) -> Point {
        let locate = |score: f64| locate(get_axis_position(metric, score));
        let tooltip = format!("{name}: {} ({})", metric.number(score), metric.range(interval));
        Point { at: locate(score), error_bar: Some(interval.map(locate)), tooltip }
    }
}

/// The range and ticks of an axis, chosen to fit its values.
struct AxisLayout {
    is_logarithmic: bool,
    range: RangeInclusive<f64>,
    /// The value and the label of each tick.
    ticks: Vec<(f64, String)>,
}

fn label_tick(value: f64) -> (f64, String) {
    // `f32` hides rounding errors, such as that in 0.30000000000000004.
    (value, (value as f32).to_string())
}

impl AxisLayout {
    fn new(scale: &Scale, values: impl Iterator<Item = f64> + Clone) -> AxisLayout {
        let min = values.clone().fold(f64::MAX, f64::min);
        let max = values.fold(f64::MIN, f64::max);
        match scale {
            Scale::Named(names) => Self::categorical(names),
            Scale::Logarithmic => Self::logarithmic(min, max),
            Scale::Linear | Scale::Count | Scale::Fine => Self::linear(min, max, scale),
        }
    }

    fn categorical(names: &[String]) -> AxisLayout {
        let ticks = names.iter().enumerate().map(|(index, name)| (index as f64, excerpt(name, 22))).collect();
        AxisLayout { is_logarithmic: false, range: -0.5..=names.len() as f64 - 0.5, ticks }
    }

    fn logarithmic(min: f64, max: f64) -> AxisLayout {
        let range = min / 1.4..=max * 1.4;
        let multipliers: &[f64] = match max / min {
            ..30.0 => &[1.0, 2.0, 5.0],
            30.0..3000.0 => &[1.0, 3.0],
            _ => &[1.0],
        };
        let round_values = (-9..12).flat_map(|power| multipliers.iter().map(move |factor| factor * 10f64.powi(power)));
        let ticks = round_values.filter(|value| range.contains(value)).map(label_tick).collect();
        AxisLayout { is_logarithmic: true, range, ticks }
    }

    fn linear(min: f64, max: f64, scale: &Scale) -> AxisLayout {
        let min_step = ((max - min) / 6.0).max(if matches!(scale, Scale::Fine) { 0.01 } else { 1.0 });
        let round_steps = [1.0, 2.0, 5.0, 10.0].map(|factor| factor * 10f64.powf(min_step.log10().floor()));
        let step = round_steps.into_iter().find(|step| *step >= min_step).unwrap_or(min_step);
        let margin = if matches!(scale, Scale::Count) { 0.5 } else { 0.5 * step };
        let range = min - margin..=max + margin;
        let multiples = (range.start() / step).ceil() as i64..=(range.end() / step).floor() as i64;
        let ticks = multiples.map(|multiple| label_tick(multiple as f64 * step)).collect();
        AxisLayout { is_logarithmic: false, range, ticks }
    }

    /// The coordinate of `value`, to one decimal, if the axis runs between the coordinates `from` and `to`.
    fn coordinate(&self, value: f64, [from, to]: [f64; 2]) -> f64 {
        let scaled = |value: f64| if self.is_logarithmic { value.ln() } else { value };
        let start = scaled(*self.range.start());
        let end = scaled(*self.range.end());
        (10.0 * (from + (to - from) * (scaled(value) - start) / (end - start))).round() / 10.0
    }

    fn ticks_context(&self, extent: [f64; 2]) -> Vec<Value> {
        self.ticks
            .iter()
            .map(|(value, text)| context! { position => self.coordinate(*value, extent), text => text.as_str() })
            .collect()
    }
}

impl Series {
    /// The CSS class that sets its colour.
    pub fn class(&self) -> String {
        if self.colour == REFERENCE_COLOUR { "reference".into() } else { format!("c{}", self.colour % COLOURS) }
    }
}

impl Chart {
    /// Whether it has nothing to draw.
    pub fn is_empty(&self) -> bool {
        self.series.iter().all(|series| series.points.is_empty())
    }

    /// Whether the y axis is categorical. Such a chart needs no legend.
    pub fn has_categorical_y(&self) -> bool {
        matches!(self.y.1, Scale::Named(_))
    }

    /// The y coordinate of the x axis, in pixels.
    pub fn get_plot_bottom(&self) -> f64 {
        TOP + if let Scale::Named(names) = &self.y.1 { ROW_HEIGHT * names.len() as f64 } else { HEIGHT }
    }

    /// The values for the `plot` macro of the templates, in pixels.
    pub fn template_context(&self) -> Value {
        // The axes must include the points and the ends of their error bars.
        let mut values = Vec::new();
        for point in self.series.iter().flat_map(|series| &series.points) {
            values.push(point.at);
            values.extend(point.error_bar.into_iter().flatten());
        }
        let x = AxisLayout::new(&self.x.1, values.iter().map(|[x, _]| *x));
        let y = AxisLayout::new(&self.y.1, values.iter().map(|[_, y]| *y));

        let is_categorical = self.has_categorical_y();
        let label_width = y.ticks.iter().map(|(_, label)| console::measure_text_width(label)).max().unwrap_or(0);
        let left = (label_width as f64 * CHARACTER_WIDTH).round() + if is_categorical { 14.0 } else { 28.0 };
        let right = WIDTH - 12.0;
        let top = TOP;
        let bottom = self.get_plot_bottom();
        let x_extent = [left, right];
        // Categories are listed downwards, and numbers grow upwards.
        let y_extent = if is_categorical { [top, bottom] } else { [bottom, top] };

        let svg_point = |at: [f64; 2]| format!("{},{}", x.coordinate(at[0], x_extent), y.coordinate(at[1], y_extent));
        let point = |point: &Point| {
            context! {
                x => x.coordinate(point.at[0], x_extent),
                y => y.coordinate(point.at[1], y_extent),
                bar => point.error_bar.map(|ends| ends.map(svg_point).join(" ")).unwrap_or_default(),
                tooltip => point.tooltip.as_str(),
            }
        };
        let series = |series: &Series| {
            context! {
                class => series.class(),
                line => series.points.iter().map(|point| svg_point(point.at)).collect::<Vec<_>>().join(" "),
                points => series.points.iter().map(point).collect::<Vec<_>>(),
            }
        };
        context! {
            title => self.title.as_str(),
            width => WIDTH, left, right, top, bottom,
            x_title => self.x.0.as_str(),
            y_title => self.y.0.as_str(),
            x_ticks => x.ticks_context(x_extent),
            y_ticks => y.ticks_context(y_extent),
            series => self.series.iter().map(series).collect::<Vec<_>>(),
        }
    }
}

/// The axis of a chart of scores.
pub fn get_score_axis(metric: Metric) -> Axis {
    if metric == Metric::Mae {
        Axis(metric.to_string(), Scale::Fine)
    } else {
        Axis(format!("{metric}, %"), Scale::Linear)
    }
}

/// The position of `score` on that axis.
pub fn get_axis_position(metric: Metric, score: f64) -> f64 {
    if metric == Metric::Mae { metric.reported(score) } else { 100.0 * score }
}
