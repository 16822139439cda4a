//! What a session has printed: its screen, its history, and how to paint them again.
