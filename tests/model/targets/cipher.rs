//! Each of the cipher's paths against the `blowfish` crate, for any key, length and alignment.

use arbitrary::Unstructured;
use archext::link::{Cipher, CipherPath};
use blowfish::cipher::{Array, BlockCipherDecrypt, BlockCipherEncrypt, KeyInit};
use blowfish::BlowfishLE;

pub fn run(data: &[u8]) {
    let mut input = Unstructured::new(data);
    let Ok((key_len, offset, len)) = input.arbitrary::<(u8, u8, u16)>() else { return };
    let Ok(key) = input.bytes(usize::from(key_len % 60)) else { return };
    // The content repeats to any length, so that a short input reaches the widest batches.
    let offset = usize::from(offset % 64);
    let content = input.take_rest().iter().cycle().take(usize::from(len % 4096));
    let buffer: Vec<u8> = [0x5A].repeat(offset).iter().chain(content).copied().collect();

    let ours = [CipherPath::Fastest, CipherPath::Portable].map(|path| Cipher::new(key, path));
    let Ok(theirs) = BlowfishLE::new_from_slice(key) else {
        return assert!(ours.iter().all(Result::is_err));
    };
    // Each copy ends where its allocation does, so a sanitizer sees any access past it.
    let after = |change: &dyn Fn(&mut [u8])| {
        let mut copy = buffer.clone();
        change(&mut copy[offset..]);
        copy
    };
    let encrypted = after(&|bytes| theirs.encrypt_blocks(Array::slice_as_chunks_mut(bytes).0));
    let decrypted = after(&|bytes| theirs.decrypt_blocks(Array::slice_as_chunks_mut(bytes).0));
    for cipher in ours.map(Result::unwrap) {
        assert_eq!(after(&|bytes| cipher.encrypt(bytes)), encrypted);
        assert_eq!(after(&|bytes| cipher.decrypt(bytes)), decrypted);
    }
}
