"""One small camera in every calibration format, and OpenCV's maps to compare with."""

import json
import re

import cv2
import numpy as np

SIZE = (96, 72)
K = np.array([[80.0, 0, 46.5], [0, 82.0, 37.25], [0, 0, 1]])
D = np.array([-0.25, 0.08, 0.002, -0.001, 0.0])
FISHEYE_D = np.array([-0.03, 0.01, -0.004, 0.001])
R = cv2.Rodrigues(np.array([0.02, -0.03, 0.01]))[0]
P = np.array([[70.0, 0, 48, 0], [0, 70, 35, 0], [0, 0, 1, 0]])


def opencv_map(k=K, d=D, r=None, p=None, size=SIZE, fisheye=False):
    module = cv2.fisheye if fisheye else cv2
    r = np.eye(3) if r is None else np.reshape(r, (3, 3))
    k = np.reshape(k, (3, 3)).astype(float)
    p = k if p is None else np.reshape(p, (3, -1))[:, :3].astype(float)
    size = tuple(int(side) for side in size)
    return np.dstack(module.initUndistortRectifyMap(k, np.array(d, float), r, p, size, cv2.CV_32F))


def camera_matrix(fx, fy, cx, cy):
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], float)


def printed_view(facts):
    """The output camera and size in the text of `kiln check`, for each lens."""
    found = re.findall(r"output (\d+)x(\d+): fx=(\S+) fy=(\S+) cx=(\S+) cy=(\S+)", facts)
    return [(camera_matrix(*map(float, v[2:])), (int(v[0]), int(v[1]))) for v in found]


def listed(values):
    return str(np.asarray(values, float).ravel().tolist())


def spaced(values):
    return " ".join(map(repr, np.asarray(values, float).ravel().tolist()))


def yaml_matrix(key, values):
    rows, cols = np.atleast_2d(values).shape
    return f"{key}:\n  rows: {rows}\n  cols: {cols}\n  data: {listed(values)}\n"


def ros_yaml(k=K, d=D, r=None, p=None, size=SIZE, model="distortion_model: plumb_bob"):
    text = f"image_width: {size[0]}\nimage_height: {size[1]}\ncamera_name: front\n"
    text += yaml_matrix("camera_matrix", k) + f"{model}\n"
    text += yaml_matrix("distortion_coefficients", d)
    text += "" if r is None else yaml_matrix("rectification_matrix", r)
    return text + ("" if p is None else yaml_matrix("projection_matrix", p))


def ros_json(**more):
    matrices = {"D": D, "K": K, "R": R, "P": P}
    message = {"width": SIZE[0], "height": SIZE[1], "distortion_model": "plumb_bob", **more}
    return json.dumps(message | {k: v.ravel().tolist() for k, v in matrices.items()}, indent=2)


def ros_ini():
    blocks = {"camera matrix": K, "distortion": [D], "rectification": R, "projection": P}
    text = f"; Intrinsics\n[image]\n\nwidth\n{SIZE[0]}\n\nheight\n{SIZE[1]}\n\n[front]\n\n"
    for heading, rows in blocks.items():
        text += heading + "\n" + "".join(spaced(row) + "\n" for row in rows) + "\n"
    return text


def opencv_storage(extension, **values):
    storage = cv2.FileStorage(extension, cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    for key, value in values.items():
        storage.write(key, value)
    return storage.releaseAndGetString()


def opencv_mono(extension):
    size = {"image_width": SIZE[0], "image_height": SIZE[1]}
    return opencv_storage(extension, **size, camera_matrix=K, distortion_coefficients=D)


def rig_camera(coefficients_key, k=K, d=D[:4], model="radtan", camera_model="pinhole"):
    return (
        f"camera_model: {camera_model}\nintrinsics: {listed([k[0, 0], k[1, 1], *k[:2, 2]])}\n"
        f"distortion_model: {model}\n{coefficients_key}: {listed(d)}\nresolution: {list(SIZE)}\n"
    )


def euroc(pose=None, **camera):
    pose = np.eye(4) if pose is None else pose
    return yaml_matrix("T_BS", pose) + rig_camera("distortion_coefficients", **camera)


def kalibr(number=0, poses=(), **camera):
    body = rig_camera("distortion_coeffs", **camera)
    for key, pose in dict(poses).items():
        body += f"{key}:\n" + "".join(f"- {listed(row)}\n" for row in pose)
    return f"cam{number}:\n" + "".join(f"  {line}\n" for line in body.splitlines())


def kitti(size=(80, 50)):
    fields = {"S": SIZE, "K": K, "D": D, "R": np.eye(3), "T": [0, 0, 0]}
    fields |= {"S_rect": size, "R_rect": R, "P_rect": P}
    lines = "".join(f"{key}_00: {spaced(values)}\n" for key, values in fields.items())
    return "calib_time: 09-Jan-2012 13:57:47\n" + lines


def colmap():
    return f"7 OPENCV {SIZE[0]} {SIZE[1]} 80 82 47 37.75 {spaced(D[:4])}\n"


def numbers_after(text, key, count):
    """The first numbers that follow a key in any of the text formats, or follow its `data`."""
    text = re.sub(r"#.*", "", text)
    rest = text[re.search(rf"(?<![\w/]){key}\b", text).end() :]
    if re.match(r"[^\d\[]*(rows|cols)", rest):
        rest = rest[rest.index("data") :]
    return np.array(re.findall(r"-?\d+\.?\d*(?:e[-+]?\d+)?", rest)[:count], float)
