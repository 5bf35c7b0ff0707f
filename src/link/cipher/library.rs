//! The default cipher: the `blowfish` crate.

use alloc::boxed::Box;

use blowfish::cipher::{Array, BlockCipherDecrypt, BlockCipherEncrypt, KeyInit};
use blowfish::BlowfishLE;

use super::{CipherPath, Upcoming};

#[derive(Clone)]
pub(super) struct Schedule(BlowfishLE);

impl Schedule {
    pub(super) fn new(key: &[u8], _: CipherPath) -> Option<Box<Self>> {
        BlowfishLE::new_from_slice(key).ok().map(Self).map(Box::new)
    }

    pub(super) fn implementation(_: CipherPath) -> &'static str {
        "blowfish-crate"
    }

    pub(super) fn expect_use(&self) {}

    pub(super) fn encrypt(&self, blocks: &mut [u8], _: Upcoming) {
        self.0.encrypt_blocks(Array::slice_as_chunks_mut(blocks).0);
    }

    pub(super) fn decrypt(&self, blocks: &mut [u8]) {
        self.0.decrypt_blocks(Array::slice_as_chunks_mut(blocks).0);
    }
}
