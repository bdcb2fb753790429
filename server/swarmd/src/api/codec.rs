//! Between the wire and the API's messages, refusing what is malformed or would swell in memory.

use std::sync::LazyLock;

use bytes::Buf;
use prost::encoding::{DecodeContext, WireType, decode_key, skip_field};
use prost::{DecodeError, EncodeError, Message};
use prost_reflect::{DescriptorPool, Kind, MessageDescriptor};
use swarm_api::limits::MAX_NESTED_MESSAGES;
use swarm_api::v1::{Error, ErrorCode, Request, response};
use swarm_api::{DESCRIPTOR, Method, SERVICE};
use tonic::Status;
use tonic::codec::{DecodeBuf, Decoder, EncodeBuf, Encoder};

static SCHEMA: LazyLock<DescriptorPool> =
    LazyLock::new(|| DescriptorPool::decode(DESCRIPTOR).expect("the descriptors are built in"));

/// The codec of one method.
pub struct Codec<In, Out> {
    method: &'static str,
    decode: fn(&str, &[u8]) -> Result<In, DecodeError>,
    encode: fn(&Out, &mut EncodeBuf<'_>) -> Result<(), EncodeError>,
}

impl Codec<Request, response::Result> {
    pub fn unary(method: &'static Method) -> Self {
        Self {
            method: method.name,
            decode: |name, bytes| Request::decode_for(name, bytes).expect("it is in the table"),
            encode: |result, buf| result.encode_inner(buf),
        }
    }
}

impl<In: Message + Default, Out: Message> Codec<In, Out> {
    pub fn streaming(method: &'static str) -> Self {
        Self { method, decode: |_, bytes| In::decode(bytes), encode: |out, buf| out.encode(buf) }
    }
}

impl<In: Send + 'static, Out: Send + 'static> tonic::codec::Codec for Codec<In, Out> {
    type Encode = Out;
    type Decode = In;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self { ..*self }
    }

    fn decoder(&mut self) -> Self {
        Self { ..*self }
    }
}

impl<In, Out> Encoder for Codec<In, Out> {
    type Item = Out;
    type Error = Status;

    fn encode(&mut self, item: Out, buf: &mut EncodeBuf<'_>) -> Result<(), Status> {
        (self.encode)(&item, buf).map_err(|error| Status::internal(error.to_string()))
    }
}

impl<In, Out> Decoder for Codec<In, Out> {
    type Item = In;
    type Error = Status;

    fn decode(&mut self, buf: &mut DecodeBuf<'_>) -> Result<Option<In>, Status> {
        let malformed = |error| Error::new(ErrorCode::InvalidArgument, format!("{error}"));
        let bytes = buf.copy_to_bytes(buf.remaining());
        if bytes.len() > 2 * MAX_NESTED_MESSAGES
            && has_too_many_parts(input_of(self.method), &bytes).map_err(malformed)?
        {
            let cause = format!("the request has more than {MAX_NESTED_MESSAGES} parts");
            return Err(Error::new(ErrorCode::LimitExceeded, cause)
                .with_hint("split it up")
                .into());
        }
        Ok(Some((self.decode)(self.method, &bytes).map_err(malformed)?))
    }
}

fn input_of(method: &str) -> MessageDescriptor {
    let service = SCHEMA.get_service_by_name(SERVICE);
    let method = service.and_then(|service| service.methods().find(|it| it.name() == method));
    method.expect("only the service's own methods are routed here").input()
}

fn has_too_many_parts(schema: MessageDescriptor, bytes: &[u8]) -> Result<bool, DecodeError> {
    let (mut unread, mut parts) = (vec![(schema, bytes)], 0);
    while let Some((schema, mut bytes)) = unread.pop() {
        while !bytes.is_empty() {
            let (number, wire_type) = decode_key(&mut bytes)?;
            let mut value = bytes;
            skip_field(wire_type, number, &mut bytes, DecodeContext::default())?;
            if wire_type == WireType::LengthDelimited
                && let Some(Kind::Message(part)) = schema.get_field(number).map(|it| it.kind())
            {
                parts += 1;
                if parts > MAX_NESTED_MESSAGES {
                    return Ok(true);
                }
                let length = prost::decode_length_delimiter(&mut value)?;
                unread.push((part, &value[..length]));
            }
        }
    }
    Ok(false)
}
