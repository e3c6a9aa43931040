//! Single files of every format.

use super::*;

pub const THREE: &str = "Très good, really=1 | Quite dull=0 | Loved it=1";

#[test]
fn every_format_gives_the_same_rows() {
    let objects = [("Très good, really", 1), ("Quite dull", 0), ("Loved it", 1)]
        .map(|(text, label)| json!({ "text": text, "label": label }));
    let texts = r#""Très good, really","Quite dull","Loved it""#;
    let labels = "1,0,1";
    let files = [
        ("a.csv", "text,label\n\"Très good, really\",1\nQuite dull,0\nLoved it,1.0".into()),
        ("unquoted.csv", "text,label\nTrès good, really,1\nQuite dull,0\nLoved it,1\n".into()),
        (
            "excel.csv",
            "\u{feff}sep=;\r\nSurvey;\r\n;\r\nLabel;Text\r\n\
             1;Très good, really\r\n;\r\n0;Quite dull\r\n1;Loved it\r\n2;Total\r\n"
                .into(),
        ),
        ("mac.tsv", "Très good, really\t1\rQuite dull\t0\rLoved it\t1\r".into()),
        ("pandas.csv", ",0,1\n0,\"Très good, really\",1\n1,Quite dull,0\n2,Loved it,1\n".into()),
        (
            "r.csv",
            "\"text\",\"y\"\n\"1\",\"Très good, really\",1\n\
             \"2\",\"Quite dull\",0\n\"3\",\"Loved it\",1\n\"4\",\"Hm\",NA\n"
                .into(),
        ),
        ("twice.csv", "text|label\nTrès good, really|1\ntext|label\nQuite dull|0\nLoved it|1\n".into()),
        (
            "markdown.txt",
            "| text | label |\n|---|--:|\n\
             | Très good, really | 1 |\n| Quite dull | 0 |\n| Loved it | 1 |"
                .into(),
        ),
        ("footer.csv", "text;label\nTrès good, really;1\nQuite dull;0\nLoved it;1\nSource: our survey\n".into()),
        ("colons.txt", "Très good, really::1\nQuite dull::0\nLoved it::1\n".into()),
        ("at.txt", "Très good, really@1\nQuite dull@0\nLoved it@1\n".into()),
        ("first.txt", "1 Très good, really\n0 Quite dull\n1 Loved it\n".into()),
        (
            "no-break.txt",
            "__label__1\u{a0}Très good, really\n__label__0\u{a0}Quite dull\n__label__1\u{a0}Loved it\n".into(),
        ),
        ("fast.txt", "__label__1 Très good, really\n\nQuite dull __label__0\n__label__1 , Loved it\n".into()),
        ("trees.txt", "(1 (2 Très) (3 (3 good,) (2 really)))\n(0 (2 Quite) (0 dull))\n(1 (4 Loved) (2 it))\n".into()),
        ("a.jsonl", objects.each_ref().map(Value::to_string).join("\n")),
        ("a.json", format!("{:#}", json!(objects))),
        ("wrapped.json", json!({ "version": 2, "data": objects }).to_string()),
        ("nested.json", json!(objects.each_ref().map(|row| json!({ "id": 7, "review": row }))).to_string()),
        ("pages.json", json!({ "first": objects[..1], "second": objects[1..] }).to_string()),
        ("columns.json", format!(r#"{{"text": [{texts}], "label": [{labels}]}}"#)),
        (
            "pandas.json",
            r#"{"text":{"0":"Très good, really","1":"Quite dull","2":"Loved it"},
                "label":{"0":1,"1":0,"2":1}}"#
                .into(),
        ),
        ("pairs.json", r#"[["Très good, really", 1], ["Quite dull", 0], ["Loved it", 1]]"#.into()),
    ];
    for (name, content) in files {
        assert_eq!(read(name, &content), THREE, "{name}");
    }
}

#[test]
fn columns_are_found_among_many() {
    let rows = |row: &dyn Fn(usize) -> String| (0..12).map(row).collect::<Vec<_>>().join("\n");
    let text = |row: usize| format!("This is what I have to say about number {row}, and I say it at some length");
    let amazon = rows(&|row| {
        json!({ "overall": (row % 5 + 1) as f64, "verified": row > 3,
                "summary": format!("My title {row}"), "reviewerName": "A B", "reviewText": text(row) })
        .to_string()
    });
    let yelp = rows(&|row| {
        json!({ "review_id": row, "useful": row % 2, "stars": row % 5 + 1, "text": text(row) }).to_string()
    });
    let tweets = rows(&|row| {
        format!(
            "\"{}\",\"14678{row}\",\"Mon Apr 06 22:19:{row} PDT 2009\",\"NO_QUERY\",\"user{row}\",\"{}\"",
            row / 6 * 3 + 1,
            text(row)
        )
    });
    let news = rows(&|row| format!("\"{}\",\"Headline number {row}\",\"{}\"", row % 4 + 1, text(row)));
    assert_fails(read("d.csv", &news), "the text could be in any of column 2, column 3");
    assert!(read_with("d.csv", news, json!({ "text": 3 })).starts_with(&format!("{}=1 | ", text(0))));
    let gold = format!(
        "sentiment_gold,shop,text,class\n{}",
        rows(&|row| format!(
            "{},s{},\"{}\",{}",
            if row == 3 { "neutral" } else { "" },
            row % 2,
            text(row),
            row % 3 + 1
        ))
    );
    for (name, content) in [("a.jsonl", amazon), ("b.jsonl", yelp), ("c.csv", tweets), ("e.csv", gold)] {
        let found = read(name, content);
        assert!(found.starts_with(&format!("{}=1 | ", text(0))) && found.matches('=').count() == 12, "{name}: {found}");
    }
    assert_eq!(
        read("a.csv", "text,label,label_text\nso good,1,positive\nso bad,0,negative\n"),
        "so good=positive | so bad=negative"
    );
}

#[test]
fn ambiguous_columns_are_an_error_unless_an_option_chooses() {
    let table = "first,second,a,b\nnice room,rude staff,x,p\nwarm soup,cold tea too,x,q\n\
                 fine view,loud road,y,p\nsoft beds,thin walls,y,q\n";
    assert_fails(read("a.csv", table), "any of `first`, `second`. Choose one, for example with `--text first`");
    assert_fails(
        read_with("a.csv", table, json!({ "text": "FIRST", "header": true })),
        "The candidates are `a` (2 values), `b` (2 values)",
    );
    assert!(
        read_with("a.csv", table, json!({ "text": 2, "label": "4", "header": true })).starts_with("rude staff=p | ")
    );
    assert_fails(read("a.csv", "text,class,shop\na b,1,x\nc d,,x\ne f,,y\ng h,,y\n"), "`class` (mostly empty)");
}

#[test]
fn unusual_cells_keep_their_meaning() {
    let table =
        "text,label\nnull,Positive\nNA,positive \n,NEGATIVE.\n'=1+1,negative\nno label,\n\"two\nlines\",positive\n";
    assert_eq!(read("a.csv", table), "null=positive | NA=positive | =1+1=negative | two\nlines=positive");
    assert_eq!(read("a.tsv", "\"Oh no\t0\nfine day\t1\na 12\"\t1\n"), "\"Oh no=0 | fine day=1 | a 12\"=1");
    assert_eq!(read("a.csv", "text,stars\na b,５\nc d,1\ne f,3.0\n"), "a b=5 | c d=1 | e f=3");
    let python =
        "{\"text\": \"NaN \\ud83d\", \"label\": 1, \"x\": null}\n{\"text\": \"b \\ud83d\\ude00\", \"label\": [0]}\n";
    assert_eq!(read("a.jsonl", r#"{"t\u0065xt": "a b", "\ud83d": 0, "label": 1}"#), "a b=1");
    assert_eq!(read("a.jsonl", python), "NaN \u{fffd}=1 | b 😀=0");
}

#[test]
fn a_column_or_a_key_gives_the_splits() {
    let table = "text,label,Partition\na b,1,train\nc d,0,Validation\ne f,1,test\ng h,0,train\n";
    assert_eq!(read("a.csv", table), "a b=1 | g h=0 / c d=0 / e f=1");
    assert_eq!(
        read_with("a.csv", table.replace("Partition", "use"), json!({ "split": "use" })),
        "a b=1 | g h=0 / c d=0 / e f=1"
    );
    let json = r#"{"train": [{"text": "a b", "label": 1}], "test": [{"text": "c d", "label": 0}]}"#;
    assert_eq!(read("a.json", json), "a b=1 /  / c d=0");
}

#[test]
fn sheets_with_one_header_are_read_together() {
    assert_eq!(shown(WORKBOOK, json!({})), "Lovely room=5 | Cold, noisy=1 /  / Fine view=5");
    let dataset = read::rows(WORKBOOK, &DatasetOptions::default()).unwrap();
    assert_eq!(dataset.train[0].columns.as_ref().unwrap()[0], ("Day".into(), "2024-03-01".into()));
}

#[test]
fn parquet_keeps_its_class_names() {
    assert_eq!(
        read("a.parquet", parquet_file::bytes(&[("so fine", 1), ("secret", -1), ("so dull", 0)])),
        "so fine=good | so dull=bad"
    );
}

#[test]
fn bad_files_are_errors_that_give_the_location() {
    let parquet = parquet_file::bytes(&[("so fine", 1)]);
    let workbook = fs::read(WORKBOOK).unwrap();
    for (name, content, cause) in [
        ("a.csv", &b""[..], "a.csv is empty"),
        ("a.csv", b"text,label\n", "a header and no rows"),
        ("a.txt", b"Well, it was fine\nNo, thanks\n", "one column"),
        ("a.csv", b"text,label\na b,1\nc d,0\ne,f,g\n", "a.csv, line 4: `e,f,g` has 3 cells"),
        ("a.jsonl", b"{\"text\": \"a\"}\n{\"text\": oops}\n", "a.jsonl: line 2: not valid JSON"),
        (
            "a.jsonl",
            b"{\"text\": \"a\"}\n{\"text\": NaN}\n",
            "line 2: not valid JSON: expected a value, but found `NaN}`",
        ),
        ("a.json", b"[{\"text\": \"a\",\n}]", "line 2: not valid JSON"),
        ("a.csv", b"text,label\na b,1\nc d,0,note\n", "line 3: `c d,0,note` has 3 cells"),
        ("a.csv", b"title,text,label\nMy day,a b,1\nOh, no,c d,0\n", "line 3: `Oh, no,c d,0` has 4 cells"),
        ("a.csv", b"text,label\n\"a b\",\"1\"\n\"say \"hi\" now\",\"0\"\n", "line 3: a cell has stray quotes"),
        ("a.csv", b"text,label\n\"a \\\"b\\\", c\",1\n", "line 2: a cell has stray quotes"),
        ("a.json", b"[{\"text\": \"a\", \"label\": 1},\n", "ends before"),
        ("a.txt", b"__label__a x\n__label__a __label__b y\n", "line 2: there are 2 labels"),
        ("a.txt", b"(1 (2 a) (2 b))\n(1 (2 a)\n", "line 2: the tree lacks"),
        ("a.parquet", &parquet[..parquet.len() / 2], "truncated"),
        ("a.xlsx", &workbook[..workbook.len() / 2], "truncated"),
    ] {
        assert_fails(read(name, content), cause);
    }
}
