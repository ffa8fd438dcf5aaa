//! The handshake that authenticates a connection to a DataNode, and may encrypt it.

use aes::cipher::{KeyIvInit, StreamCipher};
use aes::{Aes128, Aes192, Aes256};
use base64::prelude::{BASE64_STANDARD, Engine};
use ctr::Ctr128BE;
use hadoop_native::security::sasl::SaslSession;
use hadoop_native::security::user::Token;
use hadoop_native::security::{DigestSaslSession, RpcProtection};
use prost::Message;
use tf_plugin_sdk::{Error, Result};

use super::connection::{Connection, Protection};
use super::proto::{AES_CTR, Cipher, SUCCESS, SaslStep, TransferKey};
use crate::errors;

const MAGIC_NUMBER: u32 = 0xDEAD_BEEF;
const SERVICE: &str = "hdfs";
const SERVER: &str = "0";

pub fn with_token(token: &Token) -> DigestSaslSession {
    DigestSaslSession::from_token(SERVICE.into(), SERVER.into(), token)
}

pub fn with_key(key: &TransferKey) -> DigestSaslSession {
    let nonce = BASE64_STANDARD.encode(&key.nonce);
    // The DataNode reads the id as a signed number.
    let user = format!("{} {} {nonce}", key.id as i32, key.pool);
    let password = BASE64_STANDARD.encode(&key.key);
    DigestSaslSession::new(SERVICE.into(), SERVER.into(), user, password)
}

pub async fn negotiate(
    connection: &mut Connection,
    mut session: DigestSaslSession,
    required: RpcProtection,
) -> Result<()> {
    connection.send(&MAGIC_NUMBER.to_be_bytes()).await?;
    let challenge = exchange(connection, SaslStep::default()).await?;
    let (payload, _) = (session.step(Some(&challenge.payload))).map_err(errors::convert)?;
    let aes = session.supports_encryption().then(|| Cipher {
        suite: AES_CTR,
        ..Cipher::default()
    });
    let answer = SaslStep {
        payload,
        ciphers: aes.into_iter().collect(),
        ..SaslStep::default()
    };
    let proof = exchange(connection, answer).await?;
    (session.step(Some(&proof.payload))).map_err(errors::convert)?;

    let agreed = match (session.supports_encryption(), session.has_security_layer()) {
        (true, _) => RpcProtection::Privacy,
        (_, true) => RpcProtection::Integrity,
        _ => RpcProtection::Authentication,
    };
    if agreed < required {
        let message = format!("it offers {agreed:?}, and the configuration asks for {required:?}");
        return Err(Error::unauthenticated(message));
    }
    connection.protection = match (agreed, proof.ciphers.first()) {
        (RpcProtection::Authentication, _) => Protection::None,
        // "In" and "out" are the DataNode's.
        (RpcProtection::Privacy, Some(cipher)) => Protection::Aes {
            outgoing: aes_stream(&mut session, &cipher.in_key, &cipher.in_iv)?,
            incoming: aes_stream(&mut session, &cipher.out_key, &cipher.out_iv)?,
        },
        _ => Protection::Sasl(Box::new(session)),
    };
    Ok(())
}

async fn exchange(connection: &mut Connection, step: SaslStep) -> Result<SaslStep> {
    let step = step.encode_length_delimited_to_vec();
    connection.send(&step).await?;
    let reply: SaslStep = connection.receive_message().await?;
    match reply.status {
        SUCCESS => Ok(reply),
        // The usual cause is a token or key that has expired, and the next attempt has a new one.
        _ => Err(Error::unauthenticated(errors::summary(&reply.message)).with_transient(true)),
    }
}

fn aes_stream(
    session: &mut DigestSaslSession,
    wrapped_key: &[u8],
    iv: &[u8],
) -> Result<Box<dyn StreamCipher + Send + Sync>> {
    fn boxed<C>(key: &[u8], iv: &[u8]) -> Result<Box<dyn StreamCipher + Send + Sync>>
    where
        C: KeyIvInit + StreamCipher + Send + Sync + 'static,
    {
        let cipher = C::new_from_slices(key, iv);
        Ok(Box::new(cipher.map_err(Error::unauthenticated)?))
    }
    let key = session.decode(wrapped_key).map_err(errors::convert)?;
    match key.len() {
        32 => boxed::<Ctr128BE<Aes256>>(&key, iv),
        24 => boxed::<Ctr128BE<Aes192>>(&key, iv),
        _ => boxed::<Ctr128BE<Aes128>>(&key, iv),
    }
}
