//! Typical mistakes in scripts. Each must give a message that says how to fix it.

use sentsh::script::Session;

use crate::program::Sandbox;

const SET_UP: &str = r#"let data = dataset("sample-books"); let model = models::bow(); let clf = model.fit(data); let words = vectors(#{ good: [1, 0], bad: [0, 1] });"#;

/// Compares the error message of each mistake with a snapshot. They all run in one REPL, which must keep running.
fn check(name: &str, mistakes: &str) {
    let sandbox = Sandbox::new();
    sandbox.write("reviews.csv", "text,label\n");
    let mistakes: Vec<_> = mistakes.trim().lines().map(str::trim).collect();
    let output = sandbox.pipe(&["--quiet"], format!("{SET_UP}\n{}", mistakes.join("\n")));
    output.fails(1, &format!("error: {} lines failed", mistakes.len()));
    let messages = output.stderr.rsplit_once("\nerror: ").unwrap().0.replace("\nerror: ", "\n\nerror: ");
    assert!(messages.split("\n\n").all(|message| message.contains('^')), "{messages}");
    insta::assert_snapshot!(name, messages);
}

#[test]
fn habits_from_other_languages() {
    check(
        "habits_from_other_languages",
        r##"
        skipgram(corpus(data), dim=100)
        skipgram(corpus(data), {"dim": 100})
        skipgram(corpus(data), {dim: 100})
        skipgram(corpus(data), dim: 100)
        skipgram(corpus(data), #{ dim = 100 })
        ngrams(#{ words: (1, 2) })
        dataset('sample-books')
        books = dataset("sample-books")
        # a comment
        def twice(x): return 2 * x
        data.filter(lambda row: row.text.len > 9)
        data.filter(row => row.text.len > 9)
        [tokens(t) for t in data.test.texts]
        for row in data.test: print(row)
        print(f"{data.name}")
        data.test.texts[0:5]
        if 1 < 2 and 2 < 3 { 1 }
        models::bow(#{ balanced: True })
        import numpy as np
        nn.lstm(64)
        clf.predict_proba("good")
        "Good".lower()
        for i in range(3) { i }
        print("rows", 3)
        "##,
    );
}

#[test]
fn wrong_layers() {
    check(
        "wrong_layers",
        r#"
        network([nn::embed(4), nn::layer(|x| x.slice(2, 9))])
        network([nn::embed(4), nn::layer(|x| { let y = x.tanh(); })])
        network([nn::embed(4), nn::layer(|x| nn::dense(3))])
        network([nn::embed(4), nn::layer(|x| x + "a")])
        network([nn::embed(4), nn::layer(|x| x / 0)])
        network([nn::embed(4), nn::layer(|x| x.parameter(3))])
        network([nn::embed(4), nn::layer(|x| x.matmul(x.parameter(3, #{ rows: 5 })))])
        network([nn::embed(4), nn::layer(|x| x.sigmod())])
        network([nn::embed(4), nn::pool("max"), nn::layer(|x| x.shift(1))])
        network([nn::embed(4), nn::pool("max"), nn::gru(3)])
        network([nn::embed(4), nn::recurrent(3, |x, h| x + h.linear(4))])
        network([nn::embed(4), nn::recurrent(3, |x, h| h.softmax())])
        network([nn::embed(4), nn::recurrent(3, |x, h, c| [h, c])])
        network([nn::embed(4), nn::recurrent([3, 3], |x, h, c| h)])
        network([nn::embed(4), nn::residual([nn::lstm(3)])])
        network([nn::embed(4), nn::self_attention(6)])
        network([nn::embed(4), nn::gru(0)])
        nn::dense(4, "swish")
        network([nn::embed(4), nn::pool("max")], #{ optimizer: "rmsprop" })
        let deep = nn::highway(); for i in 0..20 { deep = nn::residual(deep); } network([nn::embed(4), deep])
        network([nn::embed(4), nn::layer(|x| { loop { x += x; } })])
        clf.attention("good")
        "#,
    );
}

#[test]
fn rhai_surprises() {
    check(
        "rhai_surprises",
        r#"
        ["sample-books"].map(dataset)
        fn train() { model.fit(data) } train()
        let twice = |x| 2 * x; twice(3)
        data.relabel(#{ 0: "negative" })
        let default = 3
        data.map(|text| text.trim())
        " a ".trim().len
        "a1".sub("\d", "")
        ngrams(#{ words: 1..3 })
        let counts = #{}; counts["good"] += 1
        [2, 1].sort_by(|x| x)
        data.filter(|row| row.txt.len > 9)
        data.filter(|row| row.label > 3)
        "4" + 1
        "#,
    );
}

#[test]
fn wrong_names() {
    check(
        "wrong_names",
        r#"
        skipgram(corpus(data), #{ dims: 100 })
        models::lstm(words, #{ hiden: 64 })
        dataset("sample-book")
        dataset("review.csv")
        dataset(sample-books)
        data.relabel(#{ postive: "good" })
        skipgam(corpus(data))
        lstm(64)
        models::lsmt(words)
        modles::bow()
        compare([models::bow], [data])
        modle.fit(data)
        data.tets
        clf.predit("good")
        nn::pool("maximum")
        ngrams(#{ tokenizer: #{ lowercas: false } })
        help("skipgarm")
        import "missing" as missing
        "#,
    );
}

#[test]
fn wrong_values() {
    check(
        "wrong_values",
        r#"
        model.predict("good")
        model.accuracy
        data.fit(model)
        retrofit(lexicon("sample-lexicon"), words)
        compare([data], [model])
        compare([model], ["sample-books"])
        model.fit("sample-books")
        clf.score(data)
        skipgram(data)
        skipgram(corpus(data), 100)
        logreg(words)
        models::ave("glove-50")
        models::lstm()
        data.train()
        data.audit
        data.len
        for row in data { row }
        model + model
        model.name = "mine"
        nn::dropout(1.5)
        ngrams(#{ weight: #{ tfidf: true } })
        network([nn::embed(words), nn::lstm(8)])
        search::grid(#{ c: [1] }, |p| logreg(ngrams(), #{ c: p.cc }))
        logreg(features(|text| text.size)).fit(data)
        logreg(features(|text| tokens(text).map(|word| word.len))).fit(data)
        vectors(#{ good: [1, 2], bad: [1] })
        "#,
    );
}

#[test]
fn no_option_gives_an_error_in_serde_or_rust_terms() {
    let index = Session::new().unwrap().index();
    let calls = [
        ("dataset", r#"dataset("sample-books", OPTIONS)"#),
        ("tokens", r#"tokens("a", OPTIONS)"#),
        ("vectors", r#"vectors("none.txt", OPTIONS)"#),
        ("ngrams", "ngrams(OPTIONS)"),
        ("pooled", r#"pooled(vectors(#{ a: [1] }), "mean", OPTIONS)"#),
        ("logreg", "logreg(ngrams(), OPTIONS)"),
        ("network", "network([], OPTIONS)"),
        ("compare", "compare([], [], OPTIONS)"),
        ("encoder", r#"encoder("./none", OPTIONS)"#),
    ];
    let values =
        ["-1", "0.5", "\"?\"", "[[1]]", "[1, 2, 3]", "#{}", "#{ max: 1 }", "#{ count: 1 }", "#{ replace: [1] }"];
    let mut input = String::new();
    for value in values {
        input += &format!("nn::pool({value});\npooled(vectors(#{{ a: [1] }}), [{value}]);\n");
        for (name, call) in calls {
            for option in index.overloads(name).flat_map(|function| index.options(function)) {
                input += &format!("{};\n", call.replace("OPTIONS", &format!("#{{ {}: {value} }}", option.key)));
            }
        }
    }
    let errors = Sandbox::new().pipe(&["--quiet"], input).stderr;
    assert!(errors.matches("cannot be").count() > 200, "{errors}");
    let jargon = r"expected unit|invalid (type|value|length)|variant|\b(field|struct|enum|tuple|sequence|[uif](8|16|32|64|size))\b";
    let jargon = regex::Regex::new(&format!("error:.*({jargon}|different type).*")).unwrap();
    assert_eq!(jargon.find(&errors).map(|found| found.as_str()), None);
}

#[test]
fn a_missing_semicolon() {
    Sandbox::new().run(&["-e", "let a = 1\nlet b = 2"]).fails(1, "add ; at the end of this line");
}

#[test]
fn a_closure_that_uses_the_array_that_it_maps() {
    let code = |items: &str| format!("let items = [2, 4]; {items}.map(|item| item / items.len)");
    Sandbox::new().run(&["-e", &code("items")]).fails(1, "(items + []).map(");
    assert_eq!(Sandbox::new().eval(&code("(items + [])")), "[1, 2]");
}
