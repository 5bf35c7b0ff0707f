//! The ArchLord 0xAC extension protocol as sans-IO state machines.

#![no_std]
#![cfg_attr(not(feature = "fast-cipher"), forbid(unsafe_code))]

extern crate alloc;

pub mod link;
