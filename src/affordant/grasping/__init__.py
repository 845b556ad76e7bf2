"""From a part in a depth frame to ranked poses for a parallel gripper."""
