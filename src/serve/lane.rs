//! A queue of requests, with its own threads to run the classifier on them.
//!
//! A batch is whatever arrived while the previous one was computed. A single request therefore never waits for others.
//! A batch is cancelled once none of its clients is waiting for it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, PoisonError, Weak, mpsc};

use indexmap::IndexMap;
use sentsh_models::{Classifier, Decision};
use sentsh_runtime::{Result, cancel, failure, threads};
use serde::Serialize;
use tokio::sync::{Semaphore, oneshot};

use super::metrics::Metrics;

/// No further request joins a batch of this [size](measure_size), which bounds the wait for the next batch.
const BATCH_SIZE: usize = 32 << 10;
/// What a text costs apart from its bytes, such as a transformer's special tokens.
const TEXT_OVERHEAD: usize = 16;

/// The texts of a request. Only the request's future owns them, so they are freed when its client disconnects.
type SharedTexts = Mutex<Vec<String>>;
type Reply = oneshot::Sender<Result<Vec<u8>>>;

/// A measure of the work of classifying `texts`, in bytes.
pub fn measure_size(texts: &[String]) -> usize {
    texts.iter().map(|text| text.len() + TEXT_OVERHEAD).sum()
}

/// The sending end of the queue. The threads end when it is dropped.
pub struct Lane {
    queue: mpsc::Sender<(Weak<SharedTexts>, Reply)>,
    /// Has a permit for each text that the queue can still take.
    capacity: Semaphore,
}

impl Lane {
    pub fn start(classifier: Arc<Classifier>, metrics: Arc<Metrics>, max_queue: usize) -> Result<Lane> {
        let (queue, requests) = mpsc::channel();
        let worker = Arc::new(Worker { classifier, metrics, current_clients: Mutex::default() });
        let watched = worker.clone();
        // In a shared pool, the tasks of a long request would keep those of a short one waiting.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads::count()).start_handler(move |_| {
            let watched = watched.clone();
            cancel::set_thread_condition(move || watched.is_abandoned());
        });
        pool.build().map_err(|error| failure!("the classifier's threads cannot be started: {error}"))?.spawn(
            move || {
                while let Some(batch) = receive_batch(&requests) {
                    worker.answer_batch(batch);
                }
            },
        );
        Ok(Lane { queue, capacity: Semaphore::new(max_queue) })
    }

    /// The JSON with the predictions for `texts`, or `None` if the queue is full. Dropping the future cancels the work.
    pub async fn predict(&self, texts: Vec<String>) -> Option<Result<Vec<u8>>> {
        let _permits = self.capacity.try_acquire_many(texts.len().max(1) as u32).ok()?;
        let texts = Arc::new(Mutex::new(texts));
        let (reply, outcome) = oneshot::channel();
        self.queue.send((Arc::downgrade(&texts), reply)).ok();
        Some(outcome.await.unwrap_or_else(|_| Err(failure!("the classifier has stopped"))))
    }
}

/// A request that has left the queue.
struct Job {
    texts: Vec<String>,
    /// Dangles once the client no longer waits.
    client: Weak<SharedTexts>,
    reply: Reply,
}

/// Waits for a request, and adds those that are already waiting. Returns `None` when the server has ended.
fn receive_batch(requests: &mpsc::Receiver<(Weak<SharedTexts>, Reply)>) -> Option<Vec<Job>> {
    let mut batch = Vec::new();
    let mut size = 0;
    for (client, reply) in [requests.recv().ok()?].into_iter().chain(requests.try_iter()) {
        let Some(texts) = client.upgrade() else { continue };
        let texts = std::mem::take(&mut *texts.lock().unwrap_or_else(PoisonError::into_inner));
        size += measure_size(&texts);
        batch.push(Job { texts, client, reply });
        if size >= BATCH_SIZE {
            break;
        }
    }
    Some(batch)
}

struct Worker {
    classifier: Arc<Classifier>,
    metrics: Arc<Metrics>,
    /// The clients of the batch that is being computed.
    current_clients: Mutex<Vec<Weak<SharedTexts>>>,
}

impl Worker {
    fn is_abandoned(&self) -> bool {
        let clients = self.current_clients.lock().unwrap_or_else(PoisonError::into_inner);
        clients.iter().all(|client| client.strong_count() == 0)
    }

    fn answer_batch(&self, batch: Vec<Job>) {
        let clients = batch.iter().map(|job| job.client.clone()).collect();
        *self.current_clients.lock().unwrap_or_else(PoisonError::into_inner) = clients;
        let texts: Vec<&str> = batch.iter().flat_map(|job| &job.texts).map(String::as_str).collect();
        let outcome = catch_unwind(AssertUnwindSafe(|| self.classifier.decide(&texts)))
            .unwrap_or_else(|_| Err(failure!("a bug in sentsh stopped this request")));
        if outcome.is_err() && batch.len() > 1 {
            // A text that fails must not fail the requests of other clients.
            for job in batch {
                self.answer_batch(vec![job]);
            }
            return;
        }
        let mut start = 0;
        for job in batch {
            let end = start + job.texts.len();
            let body = outcome.as_ref().map_err(Clone::clone).and_then(|all| {
                self.metrics.count_decisions(&all[start..end]);
                format_predictions(self.classifier.labels(), &all[start..end])
            });
            start = end;
            job.reply.send(body).ok();
        }
    }
}

/// The body of a successful response.
#[derive(Serialize)]
struct Predictions<'a> {
    predictions: Vec<Prediction<'a>>,
}

#[derive(Serialize)]
struct Prediction<'a> {
    label: &'a str,
    confidence: f32,
    probabilities: IndexMap<&'a String, &'a f32>,
    review: bool,
}

fn format_predictions(labels: &[String], decisions: &[Decision]) -> Result<Vec<u8>> {
    let predictions = decisions.iter().map(|decision| Prediction {
        label: decision.label,
        confidence: decision.confidence,
        probabilities: labels.iter().zip(&decision.probabilities).collect(),
        review: decision.review,
    });
    Ok(serde_json::to_vec(&Predictions { predictions: predictions.collect() })?)
}
