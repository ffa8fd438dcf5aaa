//! A page of a listing. The SDK's model of one leaves out the prefixes.

use azure_storage_blob::models::BlobItem;
use serde::Deserialize;
use tf_plugin_remote::{Object, Page};
use tf_plugin_sdk::Result;

use super::attributes;
use super::reply::file_or_dir;
use crate::failure::incomplete;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Listing {
    blobs: Items,
    next_marker: Option<String>,
}

#[derive(Deserialize)]
struct Items {
    #[serde(rename = "$value", default)]
    items: Vec<Item>,
}

#[derive(Deserialize)]
enum Item {
    Blob(BlobItem),
    BlobPrefix(BlobItem),
}

pub fn parse(xml: &[u8]) -> Result<Page> {
    let listing: Listing = azure_core::xml::from_xml(xml).map_err(|_| incomplete("a listing"))?;
    let marker = listing.next_marker.filter(|marker| !marker.is_empty());
    let mut page = Page::default().with_cursor(marker);
    let name = |name: Option<String>| name.ok_or_else(|| incomplete("a blob's name"));
    for item in listing.blobs.items {
        match item {
            Item::BlobPrefix(prefix) => page.push(name(prefix.name)?, Object::dir()),
            Item::Blob(mut blob) => page.push(name(blob.name.take())?, object(blob)?),
        }
    }
    Ok(page)
}

fn object(blob: BlobItem) -> Result<Object> {
    let properties = blob.properties.unwrap_or_default();
    let attributes = attributes::of_listing(&properties);
    let tag = properties.etag.ok_or_else(|| incomplete("an ETag"))?;
    let len = (properties.content_length).ok_or_else(|| incomplete("a length"))?;
    let metadata = blob.metadata.and_then(|metadata| metadata.values);
    let mut metadata = metadata.iter().flatten();
    let is_folder = metadata.find(|(name, _)| name.eq_ignore_ascii_case("hdi_isfolder"));
    let blob_type = properties.blob_type.as_ref().map(AsRef::as_ref);
    Ok(
        file_or_dir(len, is_folder.map(|(_, value)| &**value), blob_type)
            .with_modified(properties.last_modified.map(Into::into))
            // Only listings leave out the quotes.
            .with_tag(format!("\"{}\"", tag.to_string().trim_matches('"')))
            .with_attributes(attributes),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_survive_interleaving_spaces_and_encoding() {
        let blob = |name| {
            let properties = "<Etag>0x1</Etag><Content-Length>3</Content-Length>";
            format!("<Blob>{name}<Properties>{properties}</Properties></Blob>")
        };
        let xml = format!(
            "<EnumerationResults><Blobs>{}<BlobPrefix><Name> b &amp; c/</Name></BlobPrefix>{}\
             </Blobs><NextMarker /></EnumerationResults>",
            blob("<Name> a </Name>"),
            blob("<Name Encoded=\"true\">d%EF%BF%BE</Name>"),
        );
        let page = parse(xml.as_bytes()).unwrap();
        let file = Object::file(3).with_tag("\"0x1\"");
        let expected = [
            (" a ".to_owned(), file.clone()),
            (" b & c/".to_owned(), Object::dir()),
            ("d\u{fffe}".to_owned(), file),
        ];
        assert_eq!((page.entries(), page.cursor()), (&expected[..], None));
    }

    #[test]
    fn what_is_not_a_listing_is_not_an_empty_one() {
        for xml in [
            "",
            "<Error><Code>InternalError</Code></Error>",
            "<EnumerationResults><Blobs>",
        ] {
            assert!(parse(xml.as_bytes()).is_err(), "{xml}");
        }
    }
}
