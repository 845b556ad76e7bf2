"""The networks of Thermos et al. (CVPR 2017), from pieces of VGG-16."""
