"""Large models as teachers: they propose objects, outline them, and spread labelled parts to the rest."""
