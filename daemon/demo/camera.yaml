# The lens that chessboard.kiln draws through, as ROS saves a calibration.
image_width: 1280
image_height: 720
camera_name: demo
camera_matrix:
  rows: 3
  cols: 3
  data: [720, 0, 639.5, 0, 720, 359.5, 0, 0, 1]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.3, 0.09, 0, 0, 0]
rectification_matrix:
  rows: 3
  cols: 3
  data: [1, 0, 0, 0, 1, 0, 0, 0, 1]
projection_matrix:
  rows: 3
  cols: 4
  data: [720, 0, 639.5, 0, 0, 720, 359.5, 0, 0, 0, 1, 0]
