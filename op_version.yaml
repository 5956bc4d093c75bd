# What changed in each operator, oldest first. Loading a saved program replays the checkpoints that it lacks.

- op : max_pool2d_with_index
  version :
    - checkpoint : Add the attribute ceil_mode.
      action :
        - add_attr : ceil_mode
          comment : Programs saved before it existed rounded the output size down.
          default : "false"

- op : max_pool3d_with_index
  version :
    - checkpoint : Add the attribute ceil_mode.
      action :
        - add_attr : ceil_mode
          comment : Programs saved before it existed rounded the output size down.
          default : "false"
