//! A key's path in a URL, and back.
//!
//! A server's names are bytes, and a key's are text. So a byte that is not UTF-8, as in a Latin-1
//! name, stands as a character at the end of Unicode's private use area. Such a file can then be
//! listed, read, renamed and deleted like any other.

use percent_encoding::{percent_decode_str, percent_encode_byte};
use tf_plugin_remote::http;

/// Plus a byte of 0x80 or more, this is the character that stands for it. 0xFF is U+10FEFF.
const RAW_BYTES: u32 = 0x10_FE00;

pub fn encode(path: &str) -> String {
    let mut encoded = String::new();
    for character in path.chars() {
        encoded += &match raw_byte(character) {
            Some(byte) => percent_encode_byte(byte).to_owned(),
            None => http::encode_path(character.encode_utf8(&mut [0; 4])),
        };
    }
    encoded
}

/// The path in an `<href>` or a `Location`, which is a whole URL or only its path.
pub fn decode(url: &str) -> String {
    let bytes: Vec<u8> = percent_decode_str(path_of(url).trim_matches('/')).collect();
    let mut path = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match raw_byte(character) {
                // A name that really has such a character must not be taken for another name.
                Some(_) => path.extend(character.to_string().bytes().filter_map(stand_in)),
                None => path.push(character),
            }
        }
        path.extend(chunk.invalid().iter().copied().filter_map(stand_in));
    }
    path
}

pub fn has_raw_bytes(path: &str) -> bool {
    path.chars().any(|character| raw_byte(character).is_some())
}

/// A URL from the slash after its host on.
pub fn path_of(url: &str) -> &str {
    match url.match_indices('/').nth(2) {
        _ if url.starts_with('/') => url,
        Some((slash, _)) => &url[slash..],
        None => "/",
    }
}

fn stand_in(byte: u8) -> Option<char> {
    char::from_u32(RAW_BYTES + u32::from(byte))
}

fn raw_byte(character: char) -> Option<u8> {
    let byte = u8::try_from(u32::from(character).checked_sub(RAW_BYTES)?);
    byte.ok().filter(|byte| !byte.is_ascii())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_on_a_server_has_a_path_that_leads_back_to_it() {
        for name in [
            "a%20b/50%25",
            "caf%C3%A9",
            "caf%E9",
            "%FF%80",
            "%F4%8F%BB%A9",
        ] {
            assert_eq!(encode(&decode(&format!("http://host/{name}/"))), name);
        }
        assert_eq!(decode("/caf%C3%A9"), "café");
    }
}
