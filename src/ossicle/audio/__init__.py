"""Files, arrays and streams -> blocks of samples -> log-mel frames."""
