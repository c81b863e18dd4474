//! Carries TCP connections between the sandbox's loopback and the host's, for named ports only.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;

use crate::platform::Confinement;
use crate::{Access, Backend, Process};

/// Relays to the host's ports in `access`, until the result is dropped.
pub(crate) fn to_host(confinement: &Confinement, access: &Access) -> io::Result<JoinSet<()>> {
    let mut relays = JoinSet::new();
    for &port in access
        .ports
        .iter()
        .filter(|_| confinement.backend() == Backend::Namespaces && !access.network)
    {
        let socket = inside(confinement, false)?;
        socket.set_reuseaddr(true)?;
        match socket.bind((Ipv4Addr::LOCALHOST, port).into()).and_then(|()| socket.listen(128)) {
            Ok(listener) => drop(relays.spawn(relay(listener, port, |v6| {
                if v6 { TcpSocket::new_v6() } else { TcpSocket::new_v4() }
            }))),
            // Another command with the same grant is relaying it already.
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => {}
            Err(error) => return Err(error),
        }
    }
    Ok(relays)
}

/// Relays from the same port of the host if it is free, else from any, while `process` runs.
pub(crate) fn from_host(
    confinement: Option<Arc<Confinement>>,
    port: u16,
    process: &Process,
) -> io::Result<SocketAddr> {
    let Some(confinement) =
        confinement.filter(|confinement| confinement.backend() == Backend::Namespaces)
    else {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    };
    let bind = |port| std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    let listener = bind(port).or_else(|_| bind(0))?;
    listener.set_nonblocking(true)?;
    let (address, listener, ended) =
        (listener.local_addr()?, TcpListener::from_std(listener)?, process.ended());
    tokio::spawn(async move {
        tokio::select! {
            () = relay(listener, port, move |v6| inside(&confinement, v6)) => {}
            _ = ended => {}
        }
    });
    Ok(address)
}

fn inside(confinement: &Confinement, v6: bool) -> io::Result<TcpSocket> {
    let socket = std::net::TcpStream::from(confinement.socket(v6)?);
    socket.set_nonblocking(true)?;
    Ok(TcpSocket::from_std_stream(socket))
}

/// Joins each connection to `port` on the loopback where `socket` makes its sockets.
async fn relay(
    listener: TcpListener,
    port: u16,
    socket: impl Fn(bool) -> io::Result<TcpSocket> + Send + Sync + 'static,
) {
    let (socket, mut connections) = (Arc::new(socket), JoinSet::<io::Result<_>>::new());
    while let Ok((mut client, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        let socket = socket.clone();
        connections.spawn(async move {
            // A server on `localhost` may have taken either address.
            let mut server: TcpStream =
                match socket(false)?.connect((Ipv4Addr::LOCALHOST, port).into()).await {
                    Ok(server) => server,
                    Err(_) => socket(true)?.connect((Ipv6Addr::LOCALHOST, port).into()).await?,
                };
            [&client, &server].into_iter().try_for_each(|stream| stream.set_nodelay(true))?;
            tokio::io::copy_bidirectional(&mut client, &mut server).await
        });
    }
}
