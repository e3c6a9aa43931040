//! The routes of the server, and its answers to bad requests.

use std::sync::Arc;
use std::time::Duration;

use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Bytes, Incoming};
use hyper::header::{ALLOW, CONNECTION, CONTENT_TYPE, EXPECT, HeaderName, HeaderValue, RETRY_AFTER};
use hyper::{Method, Request, StatusCode};
use sentsh_io::format::replace_lone_surrogates;
use sentsh_models::Classifier;
use sentsh_runtime::Result;
use sentsh_runtime::text::{excerpt, with_commas};
use serde::Deserialize;
use serde_json::json;

use super::ServeOptions;
use super::hosts::find_foreign_header;
use super::lane::{Lane, measure_size};
use super::metrics::Metrics;

type Response = hyper::Response<Full<Bytes>>;

const ROUTES: [&str; 4] = ["/predict", "/health", "/info", "/metrics"];
/// The largest [size](measure_size) of a request in each lane but the last. Lanes compute at the same time, so a
/// request waits only for others of a similar size.
const LANE_LIMITS: [usize; 3] = [1 << 10, 8 << 10, 64 << 10];

/// The body of `POST /predict`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
struct PredictRequest {
    texts: Vec<String>,
}

pub struct Api {
    lanes: Vec<Lane>,
    metrics: Arc<Metrics>,
    options: ServeOptions,
    /// Whether a foreign `Host` or `Origin` is refused.
    checks_hosts: bool,
    /// The body of `GET /info`.
    info: Bytes,
}

impl Api {
    /// Starts the threads that run `classifier`. They end when the result is dropped.
    pub fn start(classifier: Classifier, options: ServeOptions, checks_hosts: bool) -> Result<Api> {
        let info = json!({
            "name": classifier.name(),
            "recipe": classifier.recipe(),
            "labels": classifier.labels(),
            "threshold": classifier.threshold(),
            "limits": {
                "max_bytes": options.max_bytes,
                "max_texts": options.max_texts,
                "max_queue": options.max_queue,
                "max_seconds": options.max_seconds,
            },
            "version": env!("CARGO_PKG_VERSION"),
        });
        let metrics = Arc::new(Metrics::new(classifier.labels()));
        let classifier = Arc::new(classifier);
        let start_lane = |_| Lane::start(classifier.clone(), metrics.clone(), options.max_queue);
        let lanes = (0..=LANE_LIMITS.len()).map(start_lane).collect::<Result<_>>()?;
        Ok(Api { lanes, metrics, options, checks_hosts, info: info.to_string().into() })
    }

    pub async fn respond(&self, request: Request<Incoming>) -> Response {
        // An unknown path is not recorded, because it may hold a text, and each would add a time series.
        let route = ROUTES.into_iter().find(|route| *route == request.uri().path()).unwrap_or("other");
        let mut record = self.metrics.start_request(route);
        let response = self.dispatch(route, request).await;
        record.status = response.status().as_u16();
        response
    }

    async fn dispatch(&self, route: &str, request: Request<Incoming>) -> Response {
        if self.checks_hosts
            && let Some(header) = find_foreign_header(request.headers(), &self.options.allowed_hosts)
        {
            let message = format!("the header `{header}` names another machine. To accept it, use --allow-host NAME");
            return error(StatusCode::FORBIDDEN, &message);
        }
        match (route, request.method()) {
            ("/predict", &Method::POST) => self.predict(request).await,
            ("/health", &Method::GET | &Method::HEAD) => json_response(StatusCode::OK, r#"{"status":"ok"}"#),
            ("/info", &Method::GET | &Method::HEAD) => json_response(StatusCode::OK, self.info.clone()),
            ("/metrics", &Method::GET | &Method::HEAD) => {
                let response = Response::new(self.metrics.render().into());
                with_header(response, CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")
            }
            ("/predict", _) => wrong_method("POST"),
            ("/health" | "/info" | "/metrics", _) => wrong_method("GET, HEAD"),
            _ => error(StatusCode::NOT_FOUND, "the routes are POST /predict, GET /health, GET /info and GET /metrics"),
        }
    }

    async fn predict(&self, request: Request<Incoming>) -> Response {
        let body = match tokio::time::timeout(self.timeout(), self.read_body(request)).await {
            Ok(Ok(body)) => body,
            Ok(Err(refusal)) => return with_header(*refusal, CONNECTION, "close"),
            Err(_) => {
                let message = format!("the body did not arrive within {} seconds", self.options.timeout);
                return with_header(error(StatusCode::REQUEST_TIMEOUT, &message), CONNECTION, "close");
            }
        };
        let texts = match parse_request(&body) {
            Ok(PredictRequest { texts }) => texts,
            Err(cause) => {
                let cause = excerpt(&cause.to_string(), 200);
                let message = format!(r#"the body must be JSON such as {{"texts": ["A fine film"]}}: {cause}"#);
                return error(StatusCode::BAD_REQUEST, &message);
            }
        };
        drop(body);
        if texts.len() > self.options.max_texts {
            return too_large(self.options.max_texts, "texts");
        }
        let size = measure_size(&texts);
        let lane = &self.lanes[LANE_LIMITS.partition_point(|&limit| limit < size)];
        let max_seconds = self.options.max_seconds;
        match tokio::time::timeout(Duration::from_secs_f64(max_seconds), lane.predict(texts)).await {
            Ok(Some(Ok(predictions))) => json_response(StatusCode::OK, predictions),
            Ok(Some(Err(cause))) => error(StatusCode::INTERNAL_SERVER_ERROR, &cause.to_string()),
            Ok(None) => {
                let busy = error(StatusCode::SERVICE_UNAVAILABLE, "too many texts are waiting. Try again later");
                with_header(busy, RETRY_AFTER, "1")
            }
            Err(_) => {
                let message = format!(
                    "the texts were not classified within {max_seconds} seconds. Send fewer or shorter texts, or \
                     raise --max-seconds"
                );
                error(StatusCode::GATEWAY_TIMEOUT, &message)
            }
        }
    }

    fn timeout(&self) -> Duration {
        Duration::from_secs_f64(self.options.timeout)
    }

    /// The whole body, or the response that refuses it.
    async fn read_body(&self, request: Request<Incoming>) -> Result<Vec<u8>, Box<Response>> {
        let mut is_sending = !request.headers().contains_key(EXPECT);
        let mut body = request.into_body();
        let mut bytes = Vec::new();
        while (bytes.len() as u64).saturating_add(body.size_hint().lower()) <= self.options.max_bytes as u64 {
            match body.frame().await {
                Some(Ok(frame)) => bytes.extend_from_slice(&frame.into_data().unwrap_or_default()),
                Some(Err(_)) => return Err(error(StatusCode::BAD_REQUEST, "the body is incomplete").into()),
                None => return Ok(bytes),
            }
            is_sending = true;
        }
        if is_sending {
            // Many clients read the response only after they have sent everything. If the connection were closed now,
            // they would report a broken pipe and not the status.
            let discard = async move { while let Some(Ok(_)) = body.frame().await {} };
            tokio::spawn(tokio::time::timeout(self.timeout(), discard));
        }
        Err(too_large(self.options.max_bytes, "bytes").into())
    }
}

/// JavaScript writes a lone surrogate when it cuts an emoji in two. That becomes U+FFFD, as it does in a file.
fn parse_request(body: &[u8]) -> serde_json::Result<PredictRequest> {
    serde_json::from_slice(body).or_else(|error| match str::from_utf8(body) {
        Ok(text) => serde_json::from_str(&replace_lone_surrogates(text)),
        Err(_) => Err(error),
    })
}

fn json_response(status: StatusCode, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    with_header(response, CONTENT_TYPE, "application/json")
}

fn with_header(mut response: Response, name: HeaderName, value: &'static str) -> Response {
    response.headers_mut().insert(name, HeaderValue::from_static(value));
    response
}

fn error(status: StatusCode, message: &str) -> Response {
    json_response(status, json!({ "error": message }).to_string())
}

fn wrong_method(allowed: &'static str) -> Response {
    with_header(error(StatusCode::METHOD_NOT_ALLOWED, &format!("this route accepts only {allowed}")), ALLOW, allowed)
}

fn too_large(limit: usize, unit: &str) -> Response {
    let message =
        format!("a request can have at most {} {unit}. Divide the texts between several requests", with_commas(limit));
    error(StatusCode::PAYLOAD_TOO_LARGE, &message)
}
