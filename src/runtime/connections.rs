//! Accepts connections, and serves each within its time limits.

use std::convert::Infallible;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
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

use super::connection_limit::{ConnectionLimit, PAUSE};
use super::threads::{Placement, Threads};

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
const CLOSE_DELAY: Duration = Duration::from_millis(10);

pub(super) type Handler = Arc<dyn Fn(Request, IpAddr) -> BoxFuture<'static, Response> + Send + Sync>;

struct Connection {
    number: u64,
    placement: Placement,
    limit: Arc<ConnectionLimit>,
    close: CancellationToken,
    has_sent_request: AtomicBool,
    is_busy: AtomicBool,
}

/// Lives from a request's headers to the end of its response.
struct RequestGuard(Arc<Connection>);

/// Returns once `stopping` has fired and every response has ended.
pub(super) async fn accept(listener: TcpListener, handler: Handler, threads: Threads, stopping: CancellationToken) {
    SockRef::from(&listener).listen(BACKLOG).ok();
    // Each call also needs a connection to its provider.
    let files = rlimit::increase_nofile_limit(u64::MAX).unwrap_or(u64::MAX);
    let most_open = (files.saturating_sub(OTHER_FILES) / 2).max(1);
    let open = TaskTracker::new();
    let threads = Arc::new(Mutex::new(threads));
    let limit = Arc::<ConnectionLimit>::default();
    let accept_all = async {
        for number in 0.. {
            let Ok((socket, peer)) = next_socket(&listener).await else {
                limit.close_one();
                sleep(PAUSE).await;
                continue;
            };
            limit.wait_for_file(|| open.len() as u64 >= most_open).await;
            let (placement, runtime) = Placement::new(&threads);
            let connection = Connection {
                number,
                placement,
                limit: limit.clone(),
                close: CancellationToken::new(),
                has_sent_request: false.into(),
                is_busy: false.into(),
            };
            limit.silent.add(number, &connection.close);
            let served = Arc::new(connection).serve(socket, peer, handler.clone(), stopping.child_token());
            open.spawn_on(served, &runtime);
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
        if stopping.run_until_cancelled(self.wait_for_first_bytes(&socket)).await != Some(true) {
            return;
        }
        // Without this, a token can wait 40 ms for the acknowledgement of the one before.
        socket.set_nodelay(true).ok();
        // A client that takes no byte for this long is dropped, with all that was kept for it.
        #[cfg(target_os = "linux")]
        SockRef::from(&socket)
            .set_tcp_user_timeout(Some(Duration::from_secs(60)))
            .ok();
        let service = service_fn(|request: Request<Incoming>| {
            let guard = RequestGuard::begin(self.clone());
            let response = handler(request.map(Body::new), peer);
            async move { Ok::<_, Infallible>(guard.attach_to(response.await)) }
        });
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new())
            .header_read_timeout(NEXT_REQUEST_WAIT)
            .max_buf_size(BUFFER_BYTES);
        http.max_header_size(MAX_HEADER_BYTES);
        let mut exchanges = pin!(http.serve_connection(TokioIo::new(socket), service));
        tokio::select! {
            biased;
            _ = &mut exchanges => return,
            () = self.first_request_timeout() => return,
            () = self.told_to_close() => {}
            () = stopping.cancelled() => {}
        }
        if self.has_sent_request.load(Ordering::Relaxed) {
            exchanges.as_mut().graceful_shutdown();
            while timeout(LAST_BYTES_WAIT, &mut exchanges).await.is_err() && self.is_busy.load(Ordering::Relaxed) {}
        }
    }

    /// Waits for the first bytes, and then for room among the idle connections. Returns false if none came.
    async fn wait_for_first_bytes(&self, socket: &TcpStream) -> bool {
        tokio::select! {
            biased;
            _ = socket.readable() => {}
            () = sleep(FIRST_REQUEST_WAIT) => return false,
            () = self.told_to_close() => return false,
        }
        self.limit.silent.remove(self.number);
        self.limit.enter_as_idle(self.number, &self.close).await;
        true
    }

    /// After a stall of this process, a request may have come that it has not yet noticed.
    async fn told_to_close(&self) {
        self.close.cancelled().await;
        sleep(CLOSE_DELAY).await;
    }

    async fn first_request_timeout(&self) {
        sleep(FIRST_REQUEST_WAIT).await;
        if self.has_sent_request.load(Ordering::Relaxed) {
            std::future::pending().await
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.limit.silent.remove(self.number);
        self.limit.idle.remove(self.number);
    }
}

impl RequestGuard {
    fn begin(connection: Arc<Connection>) -> Self {
        connection.has_sent_request.store(true, Ordering::Relaxed);
        connection.is_busy.store(true, Ordering::Relaxed);
        connection.limit.idle.remove(connection.number);
        Self(connection)
    }

    fn attach_to(self, mut response: Response) -> Response {
        // A connection that is never idle for long must make room too, for a waiting one or on a busy thread.
        if self.0.limit.is_reached() || self.0.placement.should_move() {
            response
                .headers_mut()
                .insert(CONNECTION, HeaderValue::from_static("close"));
        }
        // The closure owns this value, and is dropped with the body.
        let keep_guard = move |error| {
            let _guard = &self;
            error
        };
        response.map(|body| Body::new(body.map_err(keep_guard)))
    }
}

impl Drop for RequestGuard {
    fn drop(&mut self) {
        self.0.is_busy.store(false, Ordering::Relaxed);
        self.0.limit.idle.add(self.0.number, &self.0.close);
    }
}
