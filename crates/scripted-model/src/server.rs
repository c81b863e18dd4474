//! The listener, with one thread for each connection.

use std::collections::BTreeMap;
use std::io::{self, BufReader};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde_json::json;

use crate::{Request, Response};

/// Long enough for a busy machine, and short enough that a broken test ends.
const PATIENCE: Duration = Duration::from_secs(60);

type Script = Box<dyn FnMut(usize, &Request) -> Response + Send>;

/// An HTTP/1.1 server on a free loopback port. It stops when dropped.
pub struct Server {
    address: SocketAddr,
    shared: Arc<Shared>,
    acceptor: Option<JoinHandle<()>>,
}

struct Shared {
    /// Locked apart from `state`, so that a script may block while the test looks at requests.
    script: Mutex<Script>,
    state: Mutex<State>,
    arrived: Condvar,
}

#[derive(Default)]
struct State {
    requests: Vec<Request>,
    connections: BTreeMap<usize, Arc<TcpStream>>,
    stopped: bool,
}

impl Server {
    /// Plays `responses` in order, and answers 400 from then on.
    pub fn start(responses: impl IntoIterator<Item = Response>) -> Self {
        let responses: Vec<_> = responses.into_iter().collect();
        Self::answering(move |index, _| {
            let ended =
                || Response::json(400, json!({"error": {"message": "the script has ended"}}));
            responses.get(index).cloned().unwrap_or_else(ended)
        })
    }

    /// Answers each request with what `script` makes of it and of its index.
    pub fn answering(script: impl FnMut(usize, &Request) -> Response + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a loopback port is free");
        let address = listener.local_addr().expect("a bound socket has an address");
        let shared = Arc::new(Shared {
            script: Mutex::new(Box::new(script)),
            state: Mutex::default(),
            arrived: Condvar::new(),
        });
        let acceptor = thread::spawn({
            let shared = Arc::clone(&shared);
            move || shared.accept(&listener)
        });
        Self { address, shared, acceptor: Some(acceptor) }
    }

    /// `http://127.0.0.1:PORT`
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn requests(&self) -> Vec<Request> {
        lock(&self.shared.state).requests.clone()
    }

    /// Blocks until `count` requests have arrived. Panics if they never do.
    pub fn wait_for_requests(&self, count: usize) {
        let too_few = |state: &mut State| state.requests.len() < count;
        let waited =
            self.shared.arrived.wait_timeout_while(lock(&self.shared.state), PATIENCE, too_few);
        let arrived = waited.unwrap_or_else(PoisonError::into_inner).0.requests.len();
        assert!(arrived >= count, "only {arrived} of {count} requests arrived");
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let mut state = lock(&self.shared.state);
        state.stopped = true;
        for stream in state.connections.values() {
            let _ = stream.shutdown(Shutdown::Both);
        }
        // Only a connection wakes `accept`. The lock keeps the port ours until it is made.
        let woken = TcpStream::connect(self.address).is_ok();
        drop(state);
        if woken && let Some(acceptor) = self.acceptor.take() {
            let _ = acceptor.join();
        }
    }
}

impl Shared {
    fn accept(self: Arc<Self>, listener: &TcpListener) {
        for (number, stream) in listener.incoming().flatten().map(Arc::new).enumerate() {
            let mut state = lock(&self.state);
            if state.stopped {
                return;
            }
            state.connections.insert(number, Arc::clone(&stream));
            let shared = Arc::clone(&self);
            thread::spawn(move || {
                // An error only means that the client has gone.
                let _ = shared.serve(&stream, number);
                lock(&shared.state).connections.remove(&number);
            });
        }
    }

    fn serve(&self, stream: &TcpStream, number: usize) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut reader = BufReader::new(stream);
        loop {
            let request = Request::read(&mut reader, number)?;
            let index = {
                let mut state = lock(&self.state);
                state.requests.push(request.clone());
                state.requests.len() - 1
            };
            self.arrived.notify_all();
            let answer = std::panic::AssertUnwindSafe(|| lock(&self.script)(index, &request));
            // A failed assertion in a script must fail the test, not leave its client waiting.
            let response = std::panic::catch_unwind(answer).unwrap_or_else(|_| {
                Response::json(400, json!({"error": {"message": "the script panicked"}}))
            });
            if !response.send(stream)? {
                return Ok(());
            }
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
