"""Pictures of a world. With no display, set `MUJOCO_GL=osmesa` before MuJoCo is imported."""

from dataclasses import dataclass

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from scans.layout import HEIGHT, WIDTH, View
from scans.world import World


@dataclass(frozen=True)
class Shot:
    view: View
    colour: np.ndarray  # height x width x 3 bytes
    depth: np.ndarray  # metres along the camera's axis; 0 where nothing is
    geoms: np.ndarray  # the geom's id at each pixel, or -1


class Renderer:
    """Close it before exit. Colour is rendered at `oversampling` times the size; depth and masks are never blended."""

    def __init__(self, world: World, oversampling: int = 1, shadow_texels: int = 1536) -> None:
        self.world, self.oversampling = world, oversampling
        model = world.model
        model.vis.global_.offwidth, model.vis.global_.offheight = WIDTH * oversampling, HEIGHT * oversampling
        model.vis.quality.offsamples, model.vis.quality.shadowsize = 0, shadow_texels
        self._gl = mujoco.GLContext(WIDTH * oversampling, HEIGHT * oversampling)
        self._gl.make_current()
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        self._context.readDepthMap = mujoco.mjtDepthMap.mjDEPTH_ZERONEAR
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        self._scene = mujoco.MjvScene(model, 500)
        self._scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = False

    def close(self) -> None:
        self._context.free()
        self._gl.free()

    def paint(self, name: str, pixels: np.ndarray) -> None:
        model = self.world.model
        texture = model.texture(name)
        model.tex_data[texture.adr[0] :][: pixels.size] = pixels.ravel()
        mujoco.mjr_uploadTexture(model, self._context, texture.id)

    def shoot(self, view: View) -> Shot:
        self._aim(view)
        scale, model = self.oversampling, self.world.model
        colour, _ = self._draw(scale, as_ids=False)
        if scale > 1:
            colour = colour.reshape(HEIGHT, scale, WIDTH, scale, 3).mean(axis=(1, 3)).round().astype(np.uint8)
        ids, buffer = self._draw(1, as_ids=True)
        geoms = np.full(self._scene.ngeom + 1, -1)
        for geom in self._scene.geoms[: self._scene.ngeom]:
            geoms[geom.segid + 1] = geom.objid
        seen = geoms[ids[..., 0] + 256 * ids[..., 1].astype(int)]
        near, far = model.vis.map.znear * model.stat.extent, model.vis.map.zfar * model.stat.extent
        return Shot(view, colour, np.where(seen < 0, 0, near / (1 - buffer * (1 - near / far))), seen)

    def _aim(self, view: View) -> None:
        model, data = self.world.model, self.world.data
        eye = model.camera("eye")
        backwards = view.rotation * Rotation.from_euler("x", np.pi)  # OpenGL looks along -z
        eye.pos, eye.quat = view.position, np.roll(backwards.as_quat(), 1)
        eye.fovy = np.degrees(2 * np.arctan(HEIGHT / 2 / view.focal))
        mujoco.mj_kinematics(model, data)
        mujoco.mj_camlight(model, data)
        camera = mujoco.MjvCamera()
        camera.type, camera.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, eye.id
        mujoco.mjv_updateScene(model, data, mujoco.MjvOption(), None, camera, mujoco.mjtCatBit.mjCAT_ALL, self._scene)

    def _draw(self, scale: int, as_ids: bool) -> tuple[np.ndarray, np.ndarray]:
        flags, flag = self._scene.flags, mujoco.mjtRndFlag
        flags[flag.mjRND_SEGMENT] = flags[flag.mjRND_IDCOLOR] = as_ids
        flags[flag.mjRND_SHADOW] = not as_ids
        width, height = WIDTH * scale, HEIGHT * scale
        colour, depth = np.empty((height, width, 3), np.uint8), np.empty((height, width), np.float32)
        viewport = mujoco.MjrRect(0, 0, width, height)
        mujoco.mjr_render(viewport, self._scene, self._context)
        mujoco.mjr_readPixels(colour, depth if as_ids else None, viewport, self._context)
        return colour[::-1], depth[::-1]
