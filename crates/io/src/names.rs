//! What the names of columns, files and folders say about their content.

const TEXT: &str = "text texts review reviews reviewtext reviewbody fulltext sentence sentences tweet tweets comment \
    comments content body message phrase document feedback utterance verbatim texte texto testo tekst teks avis \
    commentaire comentario comentário commento kommentar reseña recensione rezension ulasan yorum текст отзыв \
    文本 评论 評論 内容 评论内容 テキスト 本文 レビュー 리뷰 텍스트 النص";
const LABEL: &str = "label labels sentiment sentiments polarity sentimiento sentimento sentimen polarité polaridad \
    polarität stimmung etiqueta étiquette etiket метка тональность 标签 標籤 情感 情绪 ラベル 感情 감정 레이블";
const CLASS: &str = "class target gold y classe clase klasse класс 类别";
const RATING: &str = "rating ratings stars star score overall grade sterne bewertung note nota estrellas étoiles \
    оценка 评分 星级 評価 평점";
const CATEGORY: &str = "category emotion liked recommended verdict tag";
/// Words that mark a column as metadata about the texts or labels, as in `review_id` and `sentiment_confidence`.
const METADATA: &str = "id idx index no date time url title headline count length len lang language author user \
    confidence probability prob predicted prediction pred unnamed reply response version";
const PREDICTION: &str = "confidence probability prob predicted prediction pred";
const SPLITS: [&str; 3] =
    ["train training trainset", "dev val valid validation development devset", "test testing testset testdata"];

/// Whether `word` is in `list`, whose words are separated by spaces.
pub fn among(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

/// The words of a name in lower case: `reviewText_2` has `review`, `text` and `2`.
pub fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for c in name.chars() {
        if (previous.is_lowercase() && c.is_uppercase()) || previous.is_numeric() != c.is_numeric() {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() { c } else { ' ' });
        previous = c;
    }
    spaced.to_lowercase().split_whitespace().map(String::from).collect()
}

/// Whether any word of `name` is in `list`.
pub fn has_word(name: &str, list: &str) -> bool {
    words(name).iter().any(|word| among(list, word))
}

/// Whether two column names are equal, ignoring letter case and the spaces around them.
pub fn same(a: &str, b: &str) -> bool {
    a.trim().to_lowercase() == b.trim().to_lowercase()
}

/// The index of `name` among `names`. An exact match is preferred to one that ignores letter case.
pub fn find(names: &[String], name: &str) -> Option<usize> {
    names.iter().position(|own| own == name).or_else(|| names.iter().position(|own| same(own, name)))
}

/// `name`, or else the first of `name_2`, `name_3` and so on that is not among the `taken` names.
pub fn unused(name: &str, taken: &[String]) -> String {
    let mut candidates = std::iter::once(name.to_owned()).chain((2..).map(|number| format!("{name}_{number}")));
    candidates.find(|candidate| !taken.iter().any(|other| same(other, candidate))).expect("some number is free")
}

/// Whether this is the name of an identifier, a date, a prediction or other metadata.
pub fn is_metadata(name: &str) -> bool {
    has_word(name, METADATA)
}

/// Whether a cell holds only a common column name, such as `review` or `label`.
pub fn is_column_name(cell: &str) -> bool {
    if cell.len() >= 40 || cell.trim().ends_with([':', '.', '!', '?']) {
        return false;
    }
    let word = words(cell).concat();
    [TEXT, LABEL, CLASS, RATING, "id idx index title split"].iter().any(|list| among(list, &word))
}

/// Whether a column is called `text`, in any letter case.
pub fn is_exactly_text(name: &str) -> bool {
    words(name) == ["text"]
}

/// Whether a column's name suggests texts, as `text` and `review_body` do.
pub fn suggests_text(name: &str) -> bool {
    !is_metadata(name) && has_word(name, TEXT)
}

/// Whether a name refers to the text itself, as `review_body` does, and not to a detail such as `tweet_location`.
pub fn is_text_name(name: &str) -> bool {
    let last_word = words(name).into_iter().rfind(|word| word.parse::<usize>().is_err());
    suggests_text(name) && last_word.is_some_and(|word| among(TEXT, &word))
}

/// How strongly a column's name suggests labels, from least to most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum LabelRank {
    /// Not at all.
    None,
    /// `emotion`, or `category`, which may also be the category of a product.
    Category,
    /// `stars`. If the table also has a label column, that one was probably derived from this one.
    Rating,
    /// `class` or `airline_sentiment`.
    Class,
    /// `label` or `sentiment`.
    Label,
}

/// How strongly a column's name suggests labels.
pub fn label_rank(name: &str) -> LabelRank {
    let has = |list| has_word(name, list);
    let is_class = has(LABEL) || has(CLASS);
    if among(LABEL, &words(name).concat()) {
        LabelRank::Label
    } else if has(PREDICTION) || (is_metadata(name) && !is_class) {
        LabelRank::None
    } else if has(RATING) {
        LabelRank::Rating
    } else if is_class && !(has(CLASS) && has("name")) {
        LabelRank::Class
    } else if is_class || has(CATEGORY) {
        LabelRank::Category
    } else {
        LabelRank::None
    }
}

/// The split that a name refers to (0 for train, 1 for dev, 2 for test), if it refers to exactly one.
pub fn split_of(name: &str) -> Option<usize> {
    let words = words(name);
    let mut named = (0..3).filter(|&split| words.iter().any(|word| among(SPLITS[split], word)));
    named.next().filter(|_| named.next().is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_word_by_word() {
        let columns = ["Text", "reviewText", "review_id", "context"];
        assert_eq!(columns.map(is_exactly_text), [true, false, false, false]);
        assert_eq!(columns.map(suggests_text), [true, true, false, false]);
        assert_eq!(
            ["Sentiment ", "airline_sentiment", "sentiment_confidence", "star_rating"].map(label_rank),
            [LabelRank::Label, LabelRank::Class, LabelRank::None, LabelRank::Rating]
        );
        let splits = ["train-00000-of-00001", "sst.dev.txt", "Test2", "contest", "train_test"].map(split_of);
        assert_eq!(splits, [Some(0), Some(1), Some(2), None, None]);
    }
}
