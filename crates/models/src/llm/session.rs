//! Sends texts to an LLM concurrently, and caches its answers.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use foldhash::HashMap;
use indexmap::IndexSet;
use sentsh_data::Split;
use sentsh_io::download::chat::{ChatClient, Completion};
use sentsh_labels::label::NO_LABEL;
use sentsh_runtime::progress::print_to_stderr;
use sentsh_runtime::text::counted;
use sentsh_runtime::{Digest, Progress, Result, cache, cancel};

use super::Llm;
use super::answer::parse_label;
use super::counts::TextCounts;
use super::parameters::Parameters;
use super::prompt::Prompt;
use super::requester::Requester;

/// Labels one or more batches of texts. Call [`report`](Self::report) at the end.
pub struct Session<'a> {
    llm: &'a Llm,
    requester: Requester<'a>,
    /// The digest of the address, and of the parameters before they were adapted. A later job, which starts from the
    /// same parameters, then finds the answers in the cache without a request.
    cache_key: Digest,
    /// The label of each text that was answered, by the digest of the text. No text is sent twice, even with no cache.
    known: HashMap<Digest, String>,
    counts: TextCounts,
    /// The sum of the durations of all answered requests, also of the cached ones.
    request_seconds: f64,
}

impl<'a> Session<'a> {
    /// If `labels` is empty, those of the options are used. The examples come from `train`.
    pub(super) fn new(llm: &'a Llm, labels: &[String], train: &Split, seed: u64) -> Result<Self> {
        let options = &llm.options;
        let labels = if labels.is_empty() { &options.labels } else { labels };
        let timeout = Duration::from_secs_f64(options.timeout);
        let client = ChatClient::new(&llm.address, &options.key_variable, timeout, options.retries)?;
        let prompt = Prompt::new(options, labels, train, seed)?;
        // The name is part of the cache key. Without it, a server that was given another model would get old answers.
        let model = if options.model.is_some() { options.model.clone() } else { client.find_only_model()? };
        let mut fields = options.request.clone();
        fields.insert("model".into(), model.into());
        let parameters = Parameters::new(labels, fields);
        Ok(Session {
            llm,
            cache_key: Digest::of(&(llm.address.secret_form(), &parameters)),
            requester: Requester { client, prompt, labels: labels.to_vec(), parameters: parameters.into() },
            known: HashMap::default(),
            counts: TextCounts::default(),
            request_seconds: 0.0,
        })
    }

    /// The label of each text, or `(no label)` if the answer is not one. An empty text is not sent.
    pub fn label(&mut self, texts: &[&str]) -> Result<Vec<String>> {
        let is_new = |text: &&str| !text.trim().is_empty() && !self.known.contains_key(&Digest::of(text));
        let new_texts: IndexSet<&str> = texts.iter().copied().filter(is_new).collect();
        let mut to_send = Vec::new();
        for &text in &new_texts {
            cancel::check()?;
            self.counts.shortened += usize::from(self.requester.prompt.shortened(text).len() < text.len());
            match self.get_cache_entry(text).get() {
                Some(completion) => {
                    self.counts.cached += 1;
                    self.record(text, completion);
                }
                None => to_send.push(text),
            }
        }
        if !to_send.is_empty() {
            self.send(&to_send)?;
        }
        let label = |text: &&str| self.known.get(&Digest::of(text)).map_or(NO_LABEL, String::as_str).to_owned();
        Ok(texts.iter().map(label).collect())
    }

    fn get_cache_entry(&self, text: &str) -> cache::Entry {
        cache::Entry::for_answer(&(self.cache_key, self.requester.prompt.build_messages(text)))
    }

    fn send(&mut self, texts: &[&str]) -> Result<()> {
        self.requester.client.check_online()?;
        print_to_stderr(&format!(
            "Sending {} to the LLM at {}.",
            counted(texts.len(), "text"),
            self.llm.address.server()
        ));
        let progress = Progress::in_job("Asking the LLM", texts.len() as u64);
        // The first text is sent alone, so that a wrong address, key or parameter is found before the others are sent.
        let (first, others) = texts.split_at(usize::from(self.counts.answered == 0));
        self.send_concurrently(first, &progress)?;
        self.send_concurrently(others, &progress)
    }

    /// Stops at the first error. The answers that have arrived by then stay in the cache.
    fn send_concurrently(&mut self, texts: &[&str], progress: &Progress) -> Result<()> {
        let next = AtomicUsize::new(0);
        let outcomes: Vec<OnceLock<_>> = texts.iter().map(|_| OnceLock::new()).collect();
        let work = || {
            loop {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some(text) = texts.get(index) else { break };
                let outcome = outcomes[index].get_or_init(|| self.requester.request_answer(text));
                if let Ok(Ok(completion)) = outcome {
                    self.get_cache_entry(text).put(completion);
                }
                if progress.advance(1).is_err() || outcome.is_err() {
                    next.store(texts.len(), Ordering::Relaxed);
                }
            }
        };
        // These threads only wait for the server, so their number does not depend on the number of cores.
        std::thread::scope(|scope| {
            for _ in 0..self.llm.options.concurrency.min(texts.len()) {
                scope.spawn(work);
            }
        });
        let mut first_error = None;
        for (text, outcome) in texts.iter().zip(outcomes.into_iter().map_while(OnceLock::into_inner)) {
            match outcome {
                Ok(Ok(completion)) => {
                    self.counts.answered += 1;
                    self.record(text, completion);
                }
                Ok(Err(reason)) => {
                    self.counts.refused.add(reason);
                    self.known.insert(Digest::of(text), NO_LABEL.into());
                }
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        cancel::check()?;
        first_error.map_or(Ok(()), Err)
    }

    fn record(&mut self, text: &str, completion: Completion) {
        self.request_seconds += completion.seconds;
        let label = parse_label(&completion.content, &self.requester.labels);
        self.known.insert(Digest::of(&text), label.unwrap_or(NO_LABEL).into());
        if label.is_none() {
            self.counts.invalid.add(completion.content);
        }
    }

    /// About how long all texts would have taken with an empty cache, without the waits between attempts.
    pub(super) fn seconds(&self) -> f64 {
        self.request_seconds / self.llm.options.concurrency.min(self.known.len()).max(1) as f64
    }

    /// Tells the user how many tokens were used, and how many texts got no label.
    pub fn report(&self) {
        self.counts.print(self.requester.client.get_usage().token_counts, self.llm.options.max_chars);
    }
}
