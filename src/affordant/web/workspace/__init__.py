"""What the Teach screen works on. Its folder is the truth, and may be changed by hand while the server runs.

examples/        photos, each with a LabelMe file that is written at every change
models/          the saved models
bases/           copies of taught models that those started from
workspace.json   names as they were typed, and what each model started from
"""
