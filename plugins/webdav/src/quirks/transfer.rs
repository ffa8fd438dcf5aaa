//! A COPY or MOVE, whose two names servers want spelt in different ways.

use tf_plugin_remote::Precondition;
use tf_plugin_remote::prelude::*;

use super::describe;
use crate::session::Session;
use crate::{names, reply};

/// How `Destination` names its server.
///
/// Behind a proxy that ends TLS, a server takes an `https` URL for another server's, and answers
/// 502 or 400. Most accept a bare path instead, and Apache the URL that it sees.
const SPELLINGS: [fn(&Key, &str) -> String; 3] = [
    |_, url| url.to_owned(),
    |_, url| names::path_of(url).to_owned(),
    |key, url| format!("http://{}{}", key.authority(), names::path_of(url)),
];

pub async fn transfer(
    session: &Session,
    method: &str,
    (from, to): (&Key, &Key),
    precondition: Option<Precondition<'_>>,
) -> Result<()> {
    // WsgiDAV cuts a destination at these, even when encoded, and replaces another file.
    if to.path().contains([';', '?']) {
        return Err(Error::invalid_argument(
            "the target of a move or copy cannot hold `;` or `?`",
        ));
    }
    let (first, refuses_tags) = session.learnt(to, |host| (host.spelling, host.refuses_tags));
    let precondition = precondition.filter(|it| *it == Precondition::Absent || !refuses_tags);
    for spelling in (first..SPELLINGS.len()).chain(0..first) {
        let send = async |url: fn(&Session, &Key) -> String| {
            let (source, target) = (url(session, from), url(session, to));
            let destination = SPELLINGS[spelling](to, &target);
            (session.transfer(method, &source, &destination, precondition)).await
        };
        let mut reply = send(Session::url).await?;
        if matches!(reply.status().as_u16(), 300..=400 | 409 | 502) {
            // In a real outage this fails too. If the move did take place, a repeat would make
            // rclone delete the target.
            match describe(session, from).await {
                Err(error) if error.code() == Code::NotFound => return reply::outcome(reply).await,
                Err(error) => return Err(error),
                // nginx and Apache move a directory only if its names end in a slash. That comes
                // second, as nginx would move the contents of a link's target.
                Ok(source) if source.is_dir() && reply.status() != 502 => {
                    reply = send(Session::directory_url).await?;
                }
                Ok(_) => {}
            }
        }
        match (reply.status().as_u16(), precondition) {
            (400 | 502, _) => continue,
            // To rclone and lighttpd no tag ever matches.
            (412, Some(Precondition::Tag(tag))) if has_tag(session, to, tag).await => {
                session.learnt(to, |host| host.refuses_tags = true);
                return Box::pin(transfer(session, method, (from, to), None)).await;
            }
            _ => reply::outcome(reply).await?,
        }
        session.learnt(to, |host| host.spelling = spelling);
        return Ok(());
    }
    Err(Error::unimplemented(
        "the server accepts no spelling of the destination",
    ))
}

async fn has_tag(session: &Session, key: &Key, tag: &str) -> bool {
    (describe(session, key).await).is_ok_and(|found| found.tag() == tag)
}
