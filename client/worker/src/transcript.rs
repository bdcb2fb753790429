//! The end of what a job's processes printed.

use std::collections::VecDeque;
use std::sync::Arc;

use tokio::sync::watch;

/// How much is kept. Output that is older, and has not been streamed by then, is lost.
const MAX_KEPT_BYTES: usize = 1 << 20;

/// A bounded record of output. Clones share it, and writing never waits for a reader.
#[derive(Clone, Debug, Default)]
pub struct Transcript(Arc<watch::Sender<Window>>);

#[derive(Debug, Default)]
struct Window {
    /// How many bytes came before `bytes`.
    dropped: u64,
    bytes: VecDeque<u8>,
    /// How far it has been streamed to the cluster.
    sent: u64,
}

impl Window {
    fn end(&self) -> u64 {
        self.dropped + self.bytes.len() as u64
    }
}

impl Transcript {
    /// Adds output.
    pub fn push(&self, bytes: &[u8]) {
        self.0.send_modify(|window| {
            window.bytes.extend(bytes);
            let excess = window.bytes.len().saturating_sub(MAX_KEPT_BYTES);
            window.bytes.drain(..excess);
            window.dropped += excess as u64;
        });
    }

    /// How many bytes have ever been added.
    pub fn end(&self) -> u64 {
        self.0.borrow().end()
    }

    /// The last of the text that came after `offset`, in at most `max_bytes`.
    pub fn tail(&self, offset: u64, max_bytes: usize) -> String {
        let start = offset.max(self.end().saturating_sub(max_bytes as u64));
        let (_, bytes) = self.read(start, max_bytes);
        // Each byte that is not text grows to three.
        let text = String::from_utf8_lossy(&bytes);
        text[text.ceil_char_boundary(text.len().saturating_sub(max_bytes))..].trim_end().to_owned()
    }

    /// Up to `max_bytes` from `offset` or the oldest byte kept, and where they start.
    fn read(&self, offset: u64, max_bytes: usize) -> (u64, Vec<u8>) {
        let window = self.0.borrow();
        let start = offset.clamp(window.dropped, window.end());
        let bytes = window.bytes.range((start - window.dropped) as usize..);
        (start, bytes.take(max_bytes).copied().collect())
    }

    /// Waits for output that has not been sent, and gives the start of it with its offset.
    pub(crate) async fn unsent(&self, max_bytes: usize) -> (u64, Vec<u8>) {
        _ = self.0.subscribe().wait_for(|window| window.sent < window.end()).await;
        let sent = self.0.borrow().sent;
        self.read(sent, max_bytes)
    }

    pub(crate) fn mark_sent(&self, offset: u64) {
        self.0.send_modify(|window| window.sent = offset);
    }

    pub(crate) async fn wait_until_sent(&self) {
        _ = self.0.subscribe().wait_for(|window| window.sent == window.end()).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_output_is_dropped_and_offsets_stay_true() {
        let transcript = Transcript::default();
        transcript.push(&vec![b'a'; MAX_KEPT_BYTES]);
        transcript.push(b"bcd");
        assert_eq!(transcript.read(0, 2), (3, b"aa".to_vec()));
        assert_eq!(transcript.read(MAX_KEPT_BYTES as u64 + 1, 9).1, b"cd");
        assert_eq!(transcript.tail(0, 4), "abcd");
    }

    #[test]
    fn a_tail_of_bytes_that_are_not_text_stays_within_its_size() {
        let transcript = Transcript::default();
        transcript.push(&[0xff; 100]);
        assert_eq!(transcript.tail(0, 10), "\u{fffd}".repeat(3));
    }
}
