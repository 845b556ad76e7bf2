"""One public function for each command, and the model that users hold."""
