//! ArchCore's design: a reading and a writing task for each socket, and one asynchronous lock over
//! the world. Each recipient costs one encoding, one encryption by the `blowfish` crate, one send on
//! a channel and one write. Its checks and its world are ours, so that only the design differs.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Instant;

use archext::server::{Config, Event, Output, PlainConnection, Player, Roster};
use archext::wire::{Message, Packet};
use archext::Role;
use blowfish::cipher::{Array, BlockCipherDecrypt, BlockCipherEncrypt, KeyInit};
use blowfish::BlowfishLE;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpSocket, TcpStream};
use tokio::sync::{mpsc, Mutex};

use crate::game;

type Outbox = mpsc::UnboundedSender<Packet>;
type World = Arc<Mutex<Roster<Outbox>>>;

/// The guard, the size and the counter.
const HEADER_LEN: usize = 9;

pub(crate) fn start() -> io::Result<SocketAddr> {
    let socket = TcpSocket::new_v4()?;
    socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
    let listener = socket.listen(4096)?;
    let (address, config) = (listener.local_addr(), Arc::default());
    let world = Arc::new(Mutex::new(Roster::new(game::VIEW_RADIUS)));
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(attend(stream, Arc::clone(&config), Arc::clone(&world)));
        }
    });
    address
}

async fn attend(stream: TcpStream, config: Arc<Config>, world: World) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let (input, mut output) = stream.into_split();
    let mut input = BufReader::new(input);
    let (own_key, client_key) = shake_hands(&mut input, &mut output).await?;
    let (outbox, queue) = mpsc::unbounded_channel();
    tokio::spawn(write(output, own_key, queue));
    _ = outbox.send(step(3, &[]));

    let (mut connection, began, mut player) =
        (PlainConnection::new(config, Role::World), Instant::now(), None);
    loop {
        let mut plain = read_frame(&mut input).await?.split_off(HEADER_LEN);
        client_key.decrypt_blocks(Array::slice_as_chunks_mut(&mut plain).0);
        plain.truncate(stated_len(&plain));
        connection.handle_packet(began.elapsed().into(), Packet::from_bytes(plain).unwrap());
        while let Some(output) = connection.poll_output() {
            let (mut world, session) = (world.lock().await, connection.session_mut());
            match (output, player) {
                (Output::Reply(reply), _) => _ = outbox.send(reply.into_packet()),
                (Output::Event(Event::Relay(request)), Some(player)) => {
                    let mut recipients = Vec::new();
                    let sender = world.get(player).unwrap();
                    let delivery =
                        session.relay(request, &*world, sender, |to| recipients.push(to));
                    let packet = Packet::from_bytes(delivery.unwrap().as_bytes().to_vec()).unwrap();
                    let message = Message::decode(&packet).unwrap();
                    for recipient in recipients.into_iter().filter_map(Player::connection_ref) {
                        _ = recipient.send(message.to_packet());
                    }
                }
                (Output::Event(Event::GamePacket(packet)), Some(player)) => {
                    for other in game::in_view(&world, player) {
                        _ = other.send(Packet::new(packet.packet_type(), packet.body()));
                    }
                }
                (Output::Event(Event::GamePacket(packet)), None) => {
                    player = Some(game::enter(&mut world, outbox.clone(), session, &packet));
                    _ = outbox.send(packet);
                }
                _ => {}
            }
        }
    }
}

async fn write(
    mut output: OwnedWriteHalf,
    key: Box<BlowfishLE>,
    mut queue: mpsc::UnboundedReceiver<Packet>,
) -> io::Result<()> {
    let (mut frame, mut counter) = (Vec::new(), 0_u32);
    while let Some(packet) = queue.recv().await {
        counter += 1;
        let len = HEADER_LEN + packet.as_bytes().len().next_multiple_of(8) + 1;
        frame.clear();
        frame.push(0xA1);
        frame.extend([len as u32, counter].map(u32::to_le_bytes).as_flattened());
        frame.extend(packet.as_bytes());
        frame.resize(len - 1, 0);
        key.encrypt_blocks(Array::slice_as_chunks_mut(&mut frame[HEADER_LEN..]).0);
        frame.push(0xAF);
        output.write_all(&frame).await?;
    }
    Ok(())
}

/// Gives the server's key and the client's.
async fn shake_hands(
    input: &mut BufReader<OwnedReadHalf>,
    output: &mut OwnedWriteHalf,
) -> io::Result<(Box<BlowfishLE>, Box<BlowfishLE>)> {
    let expand = |key: &[u8]| Box::new(BlowfishLE::new_from_slice(key).unwrap());
    let mut key = [0; 32];
    getrandom::fill(&mut key)?;
    read_frame(input).await?;
    output.write_all(step(6, &[]).as_bytes()).await?;
    output.write_all(step(1, &key).as_bytes()).await?;
    let (own, mut answer) = (expand(&key), read_frame(input).await?);
    answer.pop();
    let wrapped = answer.last_chunk_mut::<32>().unwrap();
    own.decrypt_blocks(Array::slice_as_chunks_mut(wrapped).0);
    Ok((own, expand(wrapped)))
}

fn step(operation: u8, block: &[u8]) -> Packet {
    let body = match block {
        [] => vec![1, operation],
        _ => [&[3, operation][..], &(block.len() as u32).to_le_bytes(), block].concat(),
    };
    Packet::new(Packet::HANDSHAKE, &body)
}

async fn read_frame(input: &mut BufReader<OwnedReadHalf>) -> io::Result<Vec<u8>> {
    let mut frame = vec![0; 5];
    input.read_exact(&mut frame).await?;
    frame.resize(stated_len(&frame), 0);
    input.read_exact(&mut frame[5..]).await?;
    Ok(frame)
}

fn stated_len(bytes: &[u8]) -> usize {
    u32::from_le_bytes(*bytes[1..].first_chunk().unwrap()) as usize
}
