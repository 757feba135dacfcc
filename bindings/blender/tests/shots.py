"""A small shot, and ways to look at a scene."""

import bpy
import numpy as np
from mathutils import Vector

FRAMES = range(1, 21)


def material(name, colour=None):
    """Without a colour it is a checker, which shows the UVs."""
    made = bpy.data.materials.new(name)
    nodes, links = made.node_tree.nodes, made.node_tree.links
    base = nodes["Principled BSDF"].inputs["Base Color"]
    if colour:
        base.default_value = (*colour, 1)
    else:
        checker = nodes.new("ShaderNodeTexChecker")
        checker.inputs["Color2"].default_value = (0.05, 0.1, 0.5, 1)
        links.new(nodes.new("ShaderNodeTexCoord").outputs["UV"], checker.inputs["Vector"])
        links.new(checker.outputs["Color"], base)
    made.use_fake_user = True
    return made


def key(owner, name, values):
    for frame, value in values.items():
        setattr(owner, name, value)
        owner.keyframe_insert(name, frame=frame)


def build():
    """A waving cloth of two materials, two cones of one mesh, and a ball that gains faces. All are selected."""
    scene = bpy.context.scene
    scene.frame_start, scene.frame_end = FRAMES[0], FRAMES[-1]
    red = material("red", (0.8, 0.1, 0.05))

    bpy.ops.mesh.primitive_grid_add(x_subdivisions=30, y_subdivisions=30, size=3)
    cloth = bpy.context.object
    cloth.name = "cloth"
    cloth.data.shade_smooth()
    cloth.data.materials.append(material("checker"))
    cloth.data.materials.append(red)
    cloth.data.uv_layers.new(name="second").data[0].uv = (0.25, 0.75)
    for face in cloth.data.polygons:
        face.material_index = face.center.x > 0.7
    cloth.modifiers.new("wave", "WAVE").height = 0.3

    bpy.ops.mesh.primitive_cone_add(vertices=7, radius1=0.4, depth=1, location=(-1.5, 1.5, 1))
    cone = bpy.context.object
    cone.name = "cone"
    cone.data.materials.append(red)
    key(cone, "rotation_euler", {1: (0, 0, 0), 20: (2, 0.5, 0)})
    twin = bpy.data.objects.new("twin", cone.data)
    scene.collection.objects.link(twin)
    key(twin, "location", {1: (1.5, 1.5, 1), 20: (0.5, 1, 1.5)})

    bpy.ops.mesh.primitive_uv_sphere_add(segments=12, ring_count=8, radius=0.5, location=(1.2, -1.2, 1))
    ball = bpy.context.object
    ball.name = "ball"
    ball.data.materials.append(red)
    growth = ball.modifiers.new("growth", "BUILD")
    growth.frame_start, growth.frame_duration = 0, 18
    bpy.ops.object.select_all(action="SELECT")


def light():
    """Adds a camera and a sun, and sets up a quick render without noise from run to run."""
    scene = bpy.context.scene
    scene.camera = bpy.data.objects.new("camera", bpy.data.cameras.new("camera"))
    scene.camera.location = (3, -6, 4.5)
    scene.camera.rotation_euler = (Vector((0, 0, 0.5)) - scene.camera.location).to_track_quat("-Z", "Y").to_euler()
    sun = bpy.data.objects.new("sun", bpy.data.lights.new("sun", "SUN"))
    sun.data.energy = 4
    sun.rotation_euler = (0.7, 0.3, 0)
    for each in scene.camera, sun:
        scene.collection.objects.link(each)
    scene.render.engine = "CYCLES"
    scene.render.resolution_x, scene.render.resolution_y = 320, 240
    scene.cycles.samples = 8
    scene.cycles.use_denoising = False


def render(folder, name, frames):
    """Renders as a farm does, where no one scrubs to a frame first. Returns each picture's pixels."""
    scene = bpy.context.scene
    scene.frame_start, scene.frame_end, scene.frame_step = frames.start, frames[-1], frames.step
    scene.render.filepath = str(folder / f"{name}_")
    bpy.ops.render.render(animation=True)
    return [np.array(bpy.data.images.load(scene.render.frame_path(frame=frame)).pixels) for frame in frames]


def column(items, name, channels, dtype=np.float32):
    numbers = np.empty((len(items), channels), dtype)
    items.foreach_get(name, numbers.ravel())
    return numbers


def look(name, frame):
    """What an object is in a frame, in world space."""
    bpy.context.scene.frame_set(int(frame), subframe=frame % 1)
    found = bpy.data.objects[name].evaluated_get(bpy.context.evaluated_depsgraph_get())
    mesh, matrix = found.data, np.array(found.matrix_world)
    normals = column(mesh.corner_normals, "vector", 3) @ np.linalg.inv(matrix[:3, :3])
    names = [material and material.name for material in mesh.materials] or [None]
    return {
        "points": column(mesh.vertices, "co", 3) @ matrix[:3, :3].T + matrix[:3, 3],
        "normals": normals / np.linalg.norm(normals, axis=1, keepdims=True),
        "faces": [tuple(face.vertices) for face in mesh.polygons],
        "uvs": {layer.name: column(layer.uv, "vector", 2).tolist() for layer in mesh.uv_layers},
        "materials": [names[face.material_index] for face in mesh.polygons],
    }


def remove_objects():
    bpy.data.batch_remove([*bpy.data.objects, *bpy.data.meshes])
