//! One connection to a DataNode, and the framing of what it carries.

use std::io;
use std::time::Duration;

use aes::cipher::StreamCipher;
use bytes::{Buf, BufMut, Bytes, BytesMut};
use hadoop_native::security::DigestSaslSession;
use hadoop_native::security::sasl::SaslSession;
use prost::Message;
use tf_plugin_sdk::{Error, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::proto::{PacketHeader, Response, SUCCESS};
use super::within;
use crate::errors;

const PROTOCOL_VERSION: u16 = 28;
/// Hadoop's limit for a packet. It also keeps a garbled length from taking all memory.
const LONGEST_FRAME: usize = 16 << 20;
const SMALLEST_READ: usize = 4096;

#[derive(Clone, Copy)]
pub enum Operation {
    Write = 80,
    Read = 81,
    Transfer = 86,
}

pub enum Protection {
    None,
    /// Frames that SASL signs or encrypts.
    Sasl(Box<DigestSaslSession>),
    Aes {
        outgoing: Box<dyn StreamCipher + Send + Sync>,
        incoming: Box<dyn StreamCipher + Send + Sync>,
    },
}

pub struct Connection {
    stream: TcpStream,
    /// How long one read or write may wait.
    pub timeout: Duration,
    pub protection: Protection,
    received: BytesMut,
}

pub struct Packet {
    pub header: PacketHeader,
    pub checksums: Bytes,
    pub data: Bytes,
}

impl Connection {
    pub async fn open(address: &str, timeout: Duration) -> Result<Self> {
        let stream = timed(timeout, TcpStream::connect(address)).await?;
        stream.set_nodelay(true).map_err(Error::unavailable)?;
        Ok(Self {
            stream,
            timeout,
            protection: Protection::None,
            received: BytesMut::new(),
        })
    }

    pub async fn request(&mut self, operation: Operation, body: &impl Message) -> Result<Response> {
        let mut request = PROTOCOL_VERSION.to_be_bytes().to_vec();
        request.push(operation as u8);
        request.extend(body.encode_length_delimited_to_vec());
        self.send(&request).await?;
        self.receive_message().await
    }

    pub async fn send(&mut self, plain: &[u8]) -> Result<()> {
        let protected = match &mut self.protection {
            Protection::None => None,
            Protection::Sasl(session) => {
                let frame = session.encode(plain).map_err(errors::convert)?;
                Some([&(frame.len() as u32).to_be_bytes(), &frame[..]].concat())
            }
            Protection::Aes { outgoing, .. } => {
                let mut bytes = plain.to_vec();
                outgoing.apply_keystream(&mut bytes);
                Some(bytes)
            }
        };
        let bytes = protected.as_deref().unwrap_or(plain);
        timed(self.timeout, self.stream.write_all(bytes)).await
    }

    pub async fn receive_message<M: Message + Default>(&mut self) -> Result<M> {
        let mut prefix = Vec::new();
        while prefix.len() < 5 && prefix.last().is_none_or(|byte| byte & 0x80 != 0) {
            prefix.push(self.receive(1).await?[0]);
        }
        let len = prost::decode_length_delimiter(&prefix[..]).map_err(Error::unavailable)?;
        M::decode(self.receive(len).await?).map_err(Error::unavailable)
    }

    pub async fn receive_packet(&mut self) -> Result<Packet> {
        let mut lengths = self.receive(6).await?;
        // The first length counts itself.
        let payload_len = (lengths.get_u32() as usize).saturating_sub(4);
        let header = self.receive(lengths.get_u16().into()).await?;
        let header = PacketHeader::decode(header).map_err(Error::unavailable)?;
        let checksums_len = payload_len.checked_sub(header.len as usize);
        let checksums_len = checksums_len.ok_or_else(|| Error::unavailable("a garbled packet"))?;
        let mut data = self.receive(payload_len).await?;
        Ok(Packet {
            header,
            checksums: data.split_to(checksums_len),
            data,
        })
    }

    async fn receive(&mut self, len: usize) -> Result<Bytes> {
        let len = plausible(len)?;
        while self.received.len() < len {
            let start = self.received.len();
            if let Protection::Sasl(session) = &mut self.protection {
                let frame_len = timed(self.timeout, self.stream.read_u32()).await?;
                let mut frame = vec![0; plausible(frame_len as usize)?];
                timed(self.timeout, self.stream.read_exact(&mut frame)).await?;
                let plain = session.decode(&frame).map_err(errors::convert)?;
                self.received.extend_from_slice(&plain);
                continue;
            }
            self.received.reserve((len - start).max(SMALLEST_READ));
            if timed(self.timeout, self.stream.read_buf(&mut self.received)).await? == 0 {
                return Err(Error::unavailable("it closed the connection"));
            }
            if let Protection::Aes { incoming, .. } = &mut self.protection {
                incoming.apply_keystream(&mut self.received[start..]);
            }
        }
        Ok(self.received.split_to(len).freeze())
    }
}

/// A packet as it is sent, with a CRC32C for each chunk of `data`.
pub fn encode_packet(header: &PacketHeader, data: &[u8], chunk_size: usize) -> Vec<u8> {
    let payload_len = 4 + 4 * data.len().div_ceil(chunk_size) + data.len();
    let header = header.encode_to_vec();
    let mut packet = Vec::with_capacity(2 + header.len() + payload_len);
    packet.put_u32(payload_len as u32);
    packet.put_u16(header.len() as u16);
    packet.put_slice(&header);
    for chunk in data.chunks(chunk_size) {
        packet.put_u32(crc32c::crc32c(chunk));
    }
    packet.put_slice(data);
    packet
}

impl Response {
    pub fn check(&self) -> Result<()> {
        match self.status {
            SUCCESS => Ok(()),
            status => Err(Error::unavailable(format!(
                "it answered with status {status} {}",
                errors::summary(&self.message)
            ))),
        }
    }
}

fn plausible(len: usize) -> Result<usize> {
    match len <= LONGEST_FRAME {
        true => Ok(len),
        false => Err(Error::unavailable(format!("a frame of {len} bytes"))),
    }
}

async fn timed<T>(limit: Duration, io: impl Future<Output = io::Result<T>>) -> Result<T> {
    within(limit, async { io.await.map_err(Error::unavailable) }).await
}
