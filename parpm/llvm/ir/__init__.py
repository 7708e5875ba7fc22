"""The IR objects that Python passes see. Each checks its use, so a mistake is an exception and not a crash."""
