"""The long-lived compile service, and its clients. What a client imports must stay quick to import."""
