//! Framing, cipher and handshake.

mod cipher;

pub use cipher::{Cipher, CipherPath, InvalidKeyLength};
