//! Accepts connections, and serves each within its time limits.

use std::convert::Infallible;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use futures_util::future::BoxFuture;
use http::HeaderValue;
use http::header::CONNECTION;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use socket2::SockRef;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::crowd::{Crowd, PAUSE};
use super::threads::Threads;

const BACKLOG: i32 = 4096;
/// For the store, the log and the like.
const OTHER_FILES: u64 = 128;
const FIRST_REQUEST_WAIT: Duration = Duration::from_secs(10);
/// Over the 60 s for which load balancers commonly keep a connection.
const NEXT_REQUEST_WAIT: Duration = Duration::from_secs(75);
/// How long a connection that is closed to make room may take to send the rest of its last response.
const LAST_BYTES_WAIT: Duration = Duration::from_secs(30);
const BUFFER_BYTES: usize = 64 << 10;
const MAX_HEADER_BYTES: usize = 32 << 10;
const LAST_CHANCE: Duration = Duration::from_millis(10);

pub(super) type Handler = Arc<dyn Fn(Request, IpAddr) -> BoxFuture<'static, Response> + Send + Sync>;

struct Connection {
    number: u64,
    crowd: Arc<Crowd>,
    close: CancellationToken,
    has_asked: AtomicBool,
    is_busy: AtomicBool,
}

/// Lives from a request's headers to the end of its response.
struct Busy(Arc<Connection>);

/// Returns once `stopping` has fired and every response has ended.
pub(super) async fn accept(listener: TcpListener, handler: Handler, mut threads: Threads, stopping: CancellationToken) {
    SockRef::from(&listener).listen(BACKLOG).ok();
    // Each call also needs a connection to its provider.
    let files = rlimit::increase_nofile_limit(u64::MAX).unwrap_or(u64::MAX);
    let most_open = (files.saturating_sub(OTHER_FILES) / 2).max(1);
    let open = TaskTracker::new();
    let crowd = Arc::<Crowd>::default();
    let accept_all = async {
        for number in 0.. {
            let Ok((socket, peer)) = next_socket(&listener).await else {
                crowd.close_one();
                sleep(PAUSE).await;
                continue;
            };
            crowd.await_file(|| open.len() as u64 >= most_open).await;
            let connection = Connection {
                number,
                crowd: crowd.clone(),
                close: CancellationToken::new(),
                has_asked: false.into(),
                is_busy: false.into(),
            };
            crowd.silent.add(number, &connection.close);
            let served = Arc::new(connection).serve(socket, peer, handler.clone(), stopping.child_token());
            open.spawn_on(served, threads.next(open.len()));
        }
    };
    stopping.run_until_cancelled(accept_all).await;
    drop(listener);
    open.close();
    open.wait().await;
}

/// The socket belongs to no runtime yet, so that any thread can serve it.
async fn next_socket(listener: &TcpListener) -> std::io::Result<(std::net::TcpStream, IpAddr)> {
    let (socket, peer) = listener.accept().await?;
    Ok((socket.into_std()?, peer.ip()))
}

impl Connection {
    async fn serve(
        self: Arc<Self>,
        socket: std::net::TcpStream,
        peer: IpAddr,
        handler: Handler,
        stopping: CancellationToken,
    ) {
        let Ok(socket) = TcpStream::from_std(socket) else {
            return;
        };
        if stopping.run_until_cancelled(self.begins_to_ask(&socket)).await != Some(true) {
            return;
        }
        // Without this, a token can wait 40 ms for the acknowledgement of the one before.
        socket.set_nodelay(true).ok();
        // A client that takes no byte for this long is dropped, with all that was kept for it.
        #[cfg(target_os = "linux")]
        SockRef::from(&socket).set_tcp_user_timeout(Some(Duration::from_secs(60))).ok();
        let service = service_fn(|request: Request<Incoming>| {
            let busy = Busy::begin(self.clone());
            let response = handler(request.map(Body::new), peer);
            async move { Ok::<_, Infallible>(busy.until_the_end_of(response.await)) }
        });
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(NEXT_REQUEST_WAIT).max_buf_size(BUFFER_BYTES);
        http.max_header_size(MAX_HEADER_BYTES);
        let mut exchanges = pin!(http.serve_connection(TokioIo::new(socket), service));
        tokio::select! {
            biased;
            _ = &mut exchanges => return,
            () = self.never_asks() => return,
            () = self.is_told_to_close() => {}
            () = stopping.cancelled() => {}
        }
        if self.has_asked.load(Ordering::Relaxed) {
            exchanges.as_mut().graceful_shutdown();
            while timeout(LAST_BYTES_WAIT, &mut exchanges).await.is_err() && self.is_busy.load(Ordering::Relaxed) {}
        }
    }

    /// Waits for the first bytes, and then for a place among those whose bytes are read.
    async fn begins_to_ask(&self, socket: &TcpStream) -> bool {
        tokio::select! {
            biased;
            _ = socket.readable() => {}
            () = sleep(FIRST_REQUEST_WAIT) => return false,
            () = self.is_told_to_close() => return false,
        }
        self.crowd.silent.remove(self.number);
        self.crowd.enter_as_idle(self.number, &self.close).await;
        true
    }

    /// After a stall of this process, a request may have come that it has not yet noticed.
    async fn is_told_to_close(&self) {
        self.close.cancelled().await;
        sleep(LAST_CHANCE).await;
    }

    async fn never_asks(&self) {
        sleep(FIRST_REQUEST_WAIT).await;
        if self.has_asked.load(Ordering::Relaxed) {
            std::future::pending().await
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.crowd.silent.remove(self.number);
        self.crowd.idle.remove(self.number);
    }
}

impl Busy {
    fn begin(connection: Arc<Connection>) -> Self {
        connection.has_asked.store(true, Ordering::Relaxed);
        connection.is_busy.store(true, Ordering::Relaxed);
        connection.crowd.idle.remove(connection.number);
        Self(connection)
    }

    fn until_the_end_of(self, mut response: Response) -> Response {
        // A connection that is never idle for long must take its turn too.
        if self.0.crowd.is_crowded() {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        // The closure owns this value, and is dropped with the body.
        let keeping_busy = move |error| {
            let _busy = &self;
            error
        };
        response.map(|body| Body::new(body.map_err(keeping_busy)))
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.is_busy.store(false, Ordering::Relaxed);
        self.0.crowd.idle.add(self.0.number, &self.0.close);
    }
}
