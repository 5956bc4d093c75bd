# What changed in each operator, oldest first. Loading a saved program replays the checkpoints that it lacks.

- op : max_pool2d_with_index
  version :
    - checkpoint : Add the attribute ceil_mode.
      action :
        - add_attr : ceil_mode
          comment : Programs saved before it existed rounded the output size down.
          default : "false"
    - checkpoint : Add the attribute dilation.
      action :
        - add_attr : dilation
          comment : Programs saved before it existed took adjacent cells.
          default : "{1, 1}"

- op : max_pool3d_with_index
  version :
    - checkpoint : Add the attribute ceil_mode.
      action :
        - add_attr : ceil_mode
          comment : Programs saved before it existed rounded the output size down.
          default : "false"
    - checkpoint : Add the attribute dilation.
      action :
        - add_attr : dilation
          comment : Programs saved before it existed took adjacent cells.
          default : "{1, 1, 1}"

- op : max_pool1d_with_index
  version :
    - checkpoint : Add the attribute dilation.
      action :
        - add_attr : dilation
          comment : Programs saved before it existed took adjacent cells.
          default : "{1}"

- op : pool1d
  version :
    - checkpoint : Add the attribute dilation.
      action :
        - add_attr : dilation
          comment : Programs saved before it existed took adjacent cells.
          default : "{1}"

- op : pool2d
  version :
    - checkpoint : Add the attribute dilation.
      action :
        - add_attr : dilation
          comment : Programs saved before it existed took adjacent cells.
          default : "{1, 1}"

- op : pool3d
  version :
    - checkpoint : Add the attribute dilation.
      action :
        - add_attr : dilation
          comment : Programs saved before it existed took adjacent cells.
          default : "{1, 1, 1}"

- op : lp_pool1d
  version :
    - checkpoint : Add the attribute dilation.
      action :
        - add_attr : dilation
          comment : Programs saved before it existed took adjacent cells.
          default : "{1}"

- op : lp_pool2d
  version :
    - checkpoint : Add the attribute dilation.
      action :
        - add_attr : dilation
          comment : Programs saved before it existed took adjacent cells.
          default : "{1, 1}"

- op : lp_pool3d
  version :
    - checkpoint : Add the attribute dilation.
      action :
        - add_attr : dilation
          comment : Programs saved before it existed took adjacent cells.
          default : "{1, 1, 1}"
