//! The fields that this client uses of Hadoop's messages, in `ClientNamenodeProtocol.proto`,
//! `hdfs.proto` and `datatransfer.proto`.

use hadoop_native::security::user;

/// A request to a NameNode or DataNode.
pub trait Call: prost::Message {
    const METHOD: &str;
    type Reply: prost::Message + Default;
}

/// Each field is its number, name, type and encoding. A call also has its method and reply.
macro_rules! messages {
    ($($name:ident $(($method:literal) -> $reply:ty)? {
        $($tag:tt $field:ident: $type:ty [$($encoding:tt)*],)*
    })*) => {$(
        #[derive(Clone, prost::Message)]
        pub struct $name {
            $(#[prost($($encoding)*, tag = $tag)] pub $field: $type,)*
        }
        $(impl Call for $name {
            const METHOD: &str = $method;
            type Reply = $reply;
        })?
    )*};
}

pub const DIRECTORY: i32 = 1;

pub const CREATE: u32 = 0x01;
pub const OVERWRITE: u32 = 0x02;
pub const SHOULD_REPLICATE: u32 = 0x80;

pub const SUCCESS: i32 = 0;
pub const CHECKSUM_OK: i32 = 6;

pub const NO_CHECKSUM: i32 = 0;
pub const CRC32: i32 = 1;
pub const CRC32C: i32 = 2;

pub const AES_CTR: i32 = 2;

// Files and blocks.
messages! {
    Status {
        1 kind: i32 [int32, required],
        2 name: Vec<u8> [bytes, required],
        3 len: u64 [uint64, required],
        7 modified_millis: u64 [uint64, required],
        10 replication: u32 [uint32],
        11 block_size: u64 [uint64],
        13 file_id: u64 [uint64],
        15 encryption: Option<()> [message, optional],
        17 erasure_coding: Option<()> [message, optional],
        19 namespace: Option<String> [string, optional],
    }
    Permission {
        1 mode: u32 [uint32, required],
    }
    Block {
        1 pool: String [string, required],
        2 id: u64 [uint64, required],
        3 generation: u64 [uint64, required],
        4 len: u64 [uint64, required],
    }
    NodeId {
        1 ip: String [string, required],
        2 host: String [string, required],
        3 uuid: String [string, required],
        4 transfer_port: u32 [uint32, required],
        5 info_port: u32 [uint32, required],
        6 rpc_port: u32 [uint32, required],
    }
    Node {
        1 id: NodeId [message, required],
        8 rack: Option<String> [string, optional],
    }
    Token {
        1 identifier: Vec<u8> [bytes, required],
        2 password: Vec<u8> [bytes, required],
        3 kind: String [string, required],
        4 service: String [string, required],
    }
    LocatedBlock {
        1 block: Block [message, required],
        2 offset: u64 [uint64, required],
        3 nodes: Vec<Node> [message, repeated],
        5 token: Token [message, required],
        7 storage_types: Vec<i32> [int32, repeated],
        8 storage_ids: Vec<String> [string, repeated],
    }
    Locations {
        2 blocks: Vec<LocatedBlock> [message, repeated],
        4 last: Option<LocatedBlock> [message, optional],
        5 is_last_complete: bool [bool, required],
        6 encryption: Option<()> [message, optional],
        7 erasure_coding: Option<()> [message, optional],
    }
    Listing {
        1 entries: Vec<Status> [message, repeated],
        2 remaining: u32 [uint32, required],
    }
    ServerDefaults {
        1 block_size: u64 [uint64, required],
        2 chunk_size: u32 [uint32, required],
        4 replication: u32 [uint32, required],
        6 encrypts_transfers: bool [bool],
    }
    TransferKey {
        1 id: u32 [uint32, required],
        2 pool: String [string, required],
        3 nonce: Vec<u8> [bytes, required],
        4 key: Vec<u8> [bytes, required],
        5 expiry_millis: u64 [uint64, required],
    }
}

// Calls about names.
messages! {
    GetServerDefaults("getServerDefaults") -> DefaultsReply {}
    GetTransferKey("getDataEncryptionKey") -> KeyReply {}
    GetStatus("getFileInfo") -> StatusReply {
        1 path: String [string, required],
    }
    IsClosed("isFileClosed") -> bool {
        1 path: String [string, required],
    }
    GetListing("getListing") -> ListingReply {
        1 path: String [string, required],
        2 after: Vec<u8> [bytes, required],
        3 with_locations: bool [bool, required],
    }
    GetLocations("getBlockLocations") -> LocationsReply {
        1 path: String [string, required],
        2 offset: u64 [uint64, required],
        3 len: u64 [uint64, required],
    }
    MakeDirectory("mkdirs") -> bool {
        1 path: String [string, required],
        2 masked: Permission [message, required],
        3 creates_parents: bool [bool, required],
        4 unmasked: Permission [message, required],
    }
    Rename("rename2") -> () {
        1 from: String [string, required],
        2 to: String [string, required],
        3 overwrites: bool [bool, required],
    }
    Delete("delete") -> bool {
        1 path: String [string, required],
        2 is_recursive: bool [bool, required],
    }
    DefaultsReply {
        1 defaults: ServerDefaults [message, required],
    }
    KeyReply {
        1 key: Option<TransferKey> [message, optional],
    }
    StatusReply {
        1 status: Option<Status> [message, optional],
    }
    ListingReply {
        1 listing: Option<Listing> [message, optional],
    }
    LocationsReply {
        1 locations: Option<Locations> [message, optional],
    }
}

// A writer's calls.
messages! {
    Create("create") -> StatusReply {
        1 path: String [string, required],
        2 masked: Permission [message, required],
        3 holder: String [string, required],
        4 flags: u32 [uint32, required],
        5 creates_parents: bool [bool, required],
        6 replication: u32 [uint32, required],
        7 block_size: u64 [uint64, required],
        9 unmasked: Permission [message, required],
    }
    Append("append") -> AppendReply {
        1 path: String [string, required],
        2 holder: String [string, required],
    }
    AddBlock("addBlock") -> BlockReply {
        1 path: String [string, required],
        2 holder: String [string, required],
        3 previous: Option<Block> [message, optional],
        4 excluded: Vec<Node> [message, repeated],
        5 file_id: u64 [uint64],
    }
    AbandonBlock("abandonBlock") -> () {
        1 block: Block [message, required],
        2 path: String [string, required],
        3 holder: String [string, required],
        4 file_id: u64 [uint64],
    }
    AddNode("getAdditionalDatanode") -> BlockReply {
        1 path: String [string, required],
        2 block: Block [message, required],
        3 nodes: Vec<Node> [message, repeated],
        4 excluded: Vec<Node> [message, repeated],
        5 count: u32 [uint32, required],
        6 holder: String [string, required],
        7 storage_ids: Vec<String> [string, repeated],
        8 file_id: u64 [uint64],
    }
    NewGeneration("updateBlockForPipeline") -> BlockReply {
        1 block: Block [message, required],
        2 holder: String [string, required],
    }
    UpdatePipeline("updatePipeline") -> () {
        1 holder: String [string, required],
        2 old: Block [message, required],
        3 new: Block [message, required],
        4 nodes: Vec<NodeId> [message, repeated],
        5 storage_ids: Vec<String> [string, repeated],
    }
    RecordLength("fsync") -> () {
        1 path: String [string, required],
        2 holder: String [string, required],
        3 last_block_len: i64 [sint64, required],
        4 file_id: u64 [uint64],
    }
    Complete("complete") -> bool {
        1 path: String [string, required],
        2 holder: String [string, required],
        3 last: Option<Block> [message, optional],
        4 file_id: u64 [uint64],
    }
    RenewLease("renewLease") -> () {
        1 holder: String [string, required],
        2 namespace: Option<String> [string, optional],
    }
    RecoverLease("recoverLease") -> bool {
        1 path: String [string, required],
        2 holder: String [string, required],
    }
    AppendReply {
        1 last: Option<LocatedBlock> [message, optional],
        2 status: Option<Status> [message, optional],
    }
    BlockReply {
        1 located: LocatedBlock [message, required],
    }
}

// What a DataNode is told, and what it answers.
messages! {
    GetVisibleLength("getReplicaVisibleLength") -> i64 {
        1 block: Block [message, required],
    }
    Access {
        1 block: Block [message, required],
        2 token: Token [message, required],
    }
    Header {
        1 access: Access [message, required],
        2 client: String [string, required],
    }
    Checksum {
        1 kind: i32 [int32, required],
        2 chunk_size: u32 [uint32, required],
    }
    ReadBlock {
        1 header: Header [message, required],
        2 offset: u64 [uint64, required],
        3 len: u64 [uint64, required],
    }
    WriteBlock {
        1 header: Header [message, required],
        2 targets: Vec<Node> [message, repeated],
        4 stage: i32 [int32, required],
        5 node_count: u32 [uint32, required],
        6 acknowledged: u64 [uint64, required],
        7 sent: u64 [uint64, required],
        8 generation: u64 [uint64, required],
        9 checksum: Checksum [message, required],
        11 storage_type: Option<i32> [int32, optional],
        12 target_storage_types: Vec<i32> [int32, repeated, packed = "false"],
        16 storage_id: Option<String> [string, optional],
        17 target_storage_ids: Vec<String> [string, repeated],
    }
    TransferBlock {
        1 header: Header [message, required],
        2 targets: Vec<Node> [message, repeated],
        3 storage_types: Vec<i32> [int32, repeated, packed = "false"],
        4 storage_ids: Vec<String> [string, repeated],
    }
    Response {
        1 status: i32 [int32, required],
        2 first_bad_link: String [string],
        4 read: Option<ReadInfo> [message, optional],
        5 message: String [string],
    }
    ReadInfo {
        1 checksum: Checksum [message, required],
    }
    ReadOutcome {
        1 status: i32 [int32, required],
    }
    PacketHeader {
        1 offset: i64 [sfixed64, required],
        2 number: i64 [sfixed64, required],
        3 is_last: bool [bool, required],
        4 len: i32 [sfixed32, required],
        5 syncs: bool [bool],
    }
    Ack {
        1 number: i64 [sint64, required],
        2 statuses: Vec<i32> [int32, repeated],
    }
    SaslStep {
        1 status: i32 [int32, required],
        2 payload: Vec<u8> [bytes, required],
        3 message: String [string],
        4 ciphers: Vec<Cipher> [message, repeated],
    }
    Cipher {
        1 suite: i32 [int32, required],
        2 in_key: Vec<u8> [bytes],
        3 in_iv: Vec<u8> [bytes],
        4 out_key: Vec<u8> [bytes],
        5 out_iv: Vec<u8> [bytes],
    }
}

impl LocatedBlock {
    /// What opens a request for this block.
    pub fn header(&self, client: &str) -> Header {
        let (block, token) = (self.block.clone(), self.token.clone());
        Header {
            access: Access { block, token },
            client: client.to_owned(),
        }
    }
}

impl Token {
    /// The token for SASL, unless the cluster does without.
    pub fn secret(&self) -> Option<user::Token> {
        let Self {
            identifier,
            password,
            kind,
            service,
        } = self.clone();
        (!identifier.is_empty()).then(|| user::Token::new(identifier, password, kind, service))
    }
}
