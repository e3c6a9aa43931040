//! `sentsh serve`.

use std::path::PathBuf;

use clap::Args;
use sentsh_runtime::{Options, Result, RunSettings};

use super::classifier::{CLASSIFIER_HELP, ClassifierFlags};
use super::flags::usage;
use crate::script::print_line;
use crate::serve::{ServeOptions, Server};

const EXAMPLE: &str = r#"Example:
  sentsh serve reviews.model
  curl http://127.0.0.1:8000/predict -d '{"texts": ["It broke after a day"]}'

GET /info describes the classifier, GET /health says whether the server is running, and GET /metrics is for Prometheus."#;

#[derive(Args)]
#[command(after_help = EXAMPLE)]
pub struct Serve {
    #[arg(help = CLASSIFIER_HELP)]
    model: PathBuf,
    /// The port to listen on. 0 chooses a free one
    #[arg(long, value_name = "N", default_value_t = ServeOptions::default().port)]
    port: u16,
    /// The address to listen on. With 0.0.0.0, other machines can connect
    #[arg(long, value_name = "ADDRESS", default_value_t = ServeOptions::default().host)]
    host: String,
    /// Accepts this name in the headers Host and Origin, as a proxy or a web page sends it. It can be repeated
    #[arg(long = "allow-host", value_name = "NAME")]
    allowed_hosts: Vec<String>,
    /// The most bytes that the body of a request can have
    #[arg(long, value_name = "N", default_value_t = ServeOptions::default().max_bytes)]
    max_bytes: usize,
    /// The most texts that a request can have
    #[arg(long, value_name = "N", default_value_t = ServeOptions::default().max_texts)]
    max_texts: usize,
    /// The most texts that can wait in requests of a similar size. Further requests get the status 503
    #[arg(long, value_name = "N", default_value_t = ServeOptions::default().max_queue)]
    max_queue: usize,
    /// How long a request may wait and compute. Then it gets the status 504
    #[arg(long, value_name = "SECONDS", default_value_t = ServeOptions::default().max_seconds)]
    max_seconds: f64,
    /// How long a client may take to send its headers, to send its body, or to read the answer
    #[arg(long, value_name = "SECONDS", default_value_t = ServeOptions::default().timeout)]
    timeout: f64,
    /// How long a connection stays open between requests
    #[arg(long, value_name = "SECONDS", default_value_t = ServeOptions::default().idle_timeout)]
    idle_timeout: f64,
    #[command(flatten)]
    classifier: ClassifierFlags,
}

impl Serve {
    pub fn run(self, run: RunSettings) -> Result<()> {
        let options = ServeOptions {
            host: self.host,
            port: self.port,
            allowed_hosts: self.allowed_hosts,
            max_bytes: self.max_bytes,
            max_texts: self.max_texts,
            max_queue: self.max_queue,
            max_seconds: self.max_seconds,
            timeout: self.timeout,
            idle_timeout: self.idle_timeout,
        };
        usage(options.check())?;
        let classifier = self.classifier.open(&self.model, run)?;
        // `ready` loads its encoder for the first text, which no request should have to wait for.
        classifier.predict(&[""])?;
        Server::bind(classifier, options)?.run(|address| print_line(format!("Listening on http://{address}")))
    }
}
