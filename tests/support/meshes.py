"""Reads a mesh with trimesh, and measures it from its triangles alone."""

import numpy as np
import trimesh
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree


def label_components(vertex_count, pairs):
    return connected_components(
        coo_array((np.ones(len(pairs)), pairs.T), shape=(vertex_count, vertex_count)), directed=False
    )[1]


class Mesh:
    """A mesh file. The constructor asserts that it is an oriented manifold."""

    def __init__(self, path):
        self.model = trimesh.load_mesh(path, process=path.suffix.lower() == ".stl")
        self.vertices = np.array(self.model.vertices)
        self.faces = np.array(self.model.faces)
        self.corners = self.vertices[self.faces]
        half_edges = self.model.edges
        assert len(np.unique(half_edges, axis=0)) == len(half_edges), "a directed edge occurs twice"
        edges, face_counts = np.unique(np.sort(half_edges), axis=0, return_counts=True)
        boundary_edges = edges[face_counts == 1]
        assert set(np.bincount(boundary_edges.ravel())) <= {0, 2}, "two boundary loops share a vertex"
        self.valences = np.bincount(edges.ravel(), minlength=len(self.vertices))
        assert self.valences.min() >= 2
        component_count = label_components(len(self.vertices), edges).max() + 1
        boundary_loop_count = len(np.unique(label_components(len(self.vertices), boundary_edges)[boundary_edges]))
        euler_characteristic = len(self.vertices) - len(edges) + len(self.faces)
        self.topology = {
            "pieces": component_count,
            "genus": component_count - (euler_characteristic + boundary_loop_count) / 2,
            "rims": boundary_loop_count,
        }

    def compute_regular_fraction(self):
        return np.isin(self.valences, [5, 6, 7]).mean()

    def compute_triangle_quality(self):
        max_edge_lengths = np.linalg.norm(self.corners - np.roll(self.corners, 1, axis=1), axis=2).max(axis=1)
        return np.mean(self.model.area_faces / (max_edge_lengths**2 * np.sqrt(3) / 4))

    def compute_rms_distance(self, points, candidate_count=12):
        candidate_faces = KDTree(self.corners.mean(axis=1)).query(points, candidate_count)[1]
        queries = np.repeat(points, candidate_count, axis=0)
        nearest = trimesh.triangles.closest_point(self.corners[candidate_faces.ravel()], queries)
        return np.sqrt(((nearest - queries) ** 2).sum(axis=1).reshape(-1, candidate_count).min(axis=1).mean())
