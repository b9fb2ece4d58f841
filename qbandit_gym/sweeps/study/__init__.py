"""What a study asks for, read from a file or a dict."""
