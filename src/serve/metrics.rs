//! What `GET /metrics` reports, in Prometheus's text format.

use std::time::Instant;

use prometheus::core::Collector;
use prometheus::{Gauge, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, Opts, Registry, TextEncoder};
use sentsh_models::Decision;

/// The upper bounds of the latency histogram, in seconds.
const LATENCY_BUCKETS: [f64; 14] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0];
/// The status that nginx records when the client disconnects before the response.
const CLIENT_CLOSED_REQUEST: u16 = 499;

/// The counters of one server.
pub struct Metrics {
    registry: Registry,
    requests: IntCounterVec,
    latency: HistogramVec,
    predictions: IntCounterVec,
    reviews: IntCounter,
    review_ratio: Gauge,
}

impl Metrics {
    pub fn new(labels: &[String]) -> Self {
        let registry = Registry::new();
        let requests = Opts::new("sentsh_requests_total", "Requests, by route and status.");
        let latency = HistogramOpts::new("sentsh_request_duration_seconds", "The time from headers to response.");
        let predictions = Opts::new("sentsh_predictions_total", "Texts, by predicted label.");
        let reviews = IntCounter::new("sentsh_reviews_total", "Texts that were marked for review.");
        let review_ratio = Gauge::new("sentsh_review_ratio", "The share of all texts that were marked for review.");
        let metrics = Metrics {
            requests: register(&registry, IntCounterVec::new(requests, &["route", "status"])),
            latency: register(&registry, HistogramVec::new(latency.buckets(LATENCY_BUCKETS.into()), &["route"])),
            predictions: register(&registry, IntCounterVec::new(predictions, &["label"])),
            reviews: register(&registry, reviews),
            review_ratio: register(&registry, review_ratio),
            registry,
        };
        // A rate misses the first increase of a counter that was not reported as 0 before.
        for label in labels {
            metrics.predictions.with_label_values(&[label]).reset();
        }
        metrics
    }

    /// Starts to time a request, which is recorded when the result is dropped.
    pub fn start_request(&self, route: &'static str) -> RequestRecord<'_> {
        RequestRecord { metrics: self, route, started: Instant::now(), status: CLIENT_CLOSED_REQUEST }
    }

    pub fn count_decisions(&self, decisions: &[Decision]) {
        for decision in decisions {
            self.predictions.with_label_values(&[decision.label]).inc();
            self.reviews.inc_by(decision.review.into());
        }
    }

    pub fn render(&self) -> String {
        let review_count = self.reviews.get() as f64;
        let families = self.predictions.collect();
        let counters = families.iter().flat_map(|family| family.get_metric());
        let text_count: f64 = counters.map(|metric| metric.get_counter().get_value()).sum();
        self.review_ratio.set(review_count / text_count.max(1.0));
        TextEncoder::new().encode_to_string(&self.registry.gather()).expect("each family has a name and a sample")
    }
}

fn register<C: Collector + Clone + 'static>(registry: &Registry, collector: prometheus::Result<C>) -> C {
    let collector = collector.expect("the names and buckets are valid");
    registry.register(Box::new(collector.clone())).expect("the names are distinct");
    collector
}

/// A request in progress. hyper drops it, with its initial status, if the client disconnects.
pub struct RequestRecord<'a> {
    metrics: &'a Metrics,
    route: &'static str,
    started: Instant,
    pub status: u16,
}

impl Drop for RequestRecord<'_> {
    fn drop(&mut self) {
        self.metrics.requests.with_label_values(&[self.route, &self.status.to_string()]).inc();
        self.metrics.latency.with_label_values(&[self.route]).observe(self.started.elapsed().as_secs_f64());
    }
}
