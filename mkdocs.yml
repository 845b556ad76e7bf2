site_name: affordant
strict: true
validation: { anchors: warn }
theme:
  name: material
  font: false  # or each page would call Google
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }
markdown_extensions: [tables, pymdownx.superfences, pymdownx.highlight]
plugins:
  - search
  - cyclopts
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options: { show_source: false, show_root_heading: true, show_bases: false, members_order: source }
nav:
  - index.md
  - Guides: [grounding.md, grasping.md, teaching.md, video.md, ros2.md, serving.md, scale.md, training.md, labelling.md, rgbd.md, recognition.md]
  - Reference: [commands.md, api.md, limits.md, model-card.md]
  - Figures:
      - figures.md
      - figures/models.md
      - figures/grasps.md
      - figures/robot.md
      - figures/teaching.md
      - figures/grounding-paper.md
      - figures/clips.md
      - figures/recognition.md
  - Papers: [grounding-paper.md, recognition-paper.md, your-method.md]
  - architecture.md
