//! A scripted model on loopback, in the OpenAI format.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use crate::world::World;

/// A status, more lines for the head, and a body.
pub(super) type Response = (u16, String, Value);

#[derive(Default)]
pub(super) struct Script {
    /// For the requests to write or to merge skills. Without one, the answer is 400.
    responses: VecDeque<Response>,
    prompts: Vec<String>,
    /// For the requests to choose. Without one, the model names no choice.
    pub(super) choices: VecDeque<String>,
    pub(super) prompts_to_choose: Vec<String>,
    pub(super) embedded: Vec<String>,
    /// How many zeros follow the two numbers of an embedding.
    pub(super) padding: usize,
}

/// A text's embedding is an angle: the number in it, in degrees.
#[derive(Clone, Default)]
pub(crate) struct Server(Arc<Mutex<Script>>);

pub(super) fn saying(content: Value) -> Response {
    (200, String::new(), json!({"choices": [{"message": {"content": content}}]}))
}

impl Script {
    fn answer(&mut self, request: &Value) -> Response {
        if let Some(texts) = request["input"].as_array() {
            let texts = texts.iter().map(|text| text.as_str().unwrap().to_owned());
            return (200, String::new(), json!({"data": self.embed(texts.collect())}));
        }
        let prompt = request["messages"][1]["content"].as_str().unwrap().to_owned();
        if prompt.contains("Reply now with DISCARD") {
            self.prompts_to_choose.push(prompt);
            return saying(self.choices.pop_front().unwrap_or("That is hard to say.".into()).into());
        }
        self.prompts.push(prompt);
        self.responses.pop_front().unwrap_or((400, String::new(), Value::Null))
    }

    /// They come in the wrong order, as they may.
    fn embed(&mut self, texts: Vec<String>) -> Vec<Value> {
        let mut data = Vec::new();
        for (index, text) in texts.iter().enumerate().rev() {
            let angle = text.replace(|c: char| !c.is_numeric(), "").parse().unwrap_or(0.0_f64).to_radians();
            let embedding = [vec![angle.cos(), angle.sin()], vec![0.0; self.padding]].concat();
            data.push(json!({"index": index, "embedding": embedding}));
        }
        self.embedded.extend(texts);
        data
    }
}

impl Server {
    pub(crate) fn start(world: &World) -> Self {
        let (listener, server) = (TcpListener::bind("127.0.0.1:0").unwrap(), Self::default());
        world.ok(&format!("config set learn.url http://{}/v1", listener.local_addr().unwrap()));
        let own = server.clone();
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten().map(BufReader::new) {
                let head: Vec<_> =
                    (&mut client).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
                let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap();
                let request = serde_json::from_reader((&mut client).take(length)).unwrap();
                let (status, more, body) = own.script().answer(&request);
                let body = body.to_string();
                let head = format!("HTTP/1.1 {status} X\r\n{more}connection: close\r\ncontent-length: {}", body.len());
                write!(client.get_mut(), "{head}\r\n\r\n{body}").unwrap();
            }
        });
        server
    }

    pub(super) fn also_for_embeddings(self, world: &World) -> Self {
        world.ok(&format!("config set learn.embeddings_url {}", world.json("config get learn.url").as_str().unwrap()));
        self
    }

    pub(super) fn script(&self) -> MutexGuard<'_, Script> {
        self.0.lock().unwrap()
    }

    pub(super) fn respond(&self, response: Response) {
        self.script().responses.push_back(response);
    }

    pub(crate) fn reply(&self, documents: &[String]) {
        self.respond(saying(documents.join("\n---SKILL---\n").into()));
    }

    /// Those to write or to merge skills.
    pub(crate) fn prompts(&self) -> Vec<String> {
        self.script().prompts.clone()
    }
}
