site_name: affordant
strict: true
validation: { anchors: warn }
theme:
  font: false  # or each page would call Google
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }
markdown_extensions: [tables, toc, pymdownx.superfences, pymdownx.highlight]
nav:
  - index.md
  - How to:
      - how-to/grasp.md
      - how-to/detector.md
      - how-to/phone-video.md
      - how-to/own-photos.md
      - how-to/python.md
      - how-to/back-end.md
  - Guides: [grounding.md, grasping.md, teaching.md, video.md, ros2.md, serving.md, scale.md, training.md, labelling.md, rgbd.md, recognition.md]
  - Reference: [commands.md, api.md, reference.md, limits.md, model-card.md, glossary.md]
  - Figures:
      - figures.md
      - data.md
      - figures/models.md
      - figures/grasps.md
      - figures/robot.md
      - figures/teaching.md
      - figures/watching.md
      - figures/grounding-paper.md
      - figures/clips.md
      - figures/recognition.md
      - figures/server.md
  - Papers: [grounding-paper.md, recognition-paper.md, your-method.md]
  - architecture.md
