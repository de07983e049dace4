"""A subscription that follows whatever the camera's driver publishes."""

from collections.abc import Callable
from typing import Any

from rclpy.callback_groups import CallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image

# With only one place, a frame is lost whenever the executor is a period late.
_QUEUE = 3


class CameraSubscription:
    """Matches the publisher's type, and is reliable where it can be: a large frame is many
    packets, and best effort loses the frame with any one of them."""

    def __init__(
        self, node: Node, topic: str, on_image: Callable[[Any], None], group: CallbackGroup
    ) -> None:
        self._node = node
        self._on_image, self._group = on_image, group
        self.topic = node.resolve_topic_name(topic)
        self._kind = topic.endswith("/compressed"), False
        self._subscription = self._subscribe()

    def match_publishers(self) -> None:
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        if not publishers:
            return
        kind = (
            publishers[0].topic_type.endswith("/CompressedImage"),
            all(each.qos_profile.reliability == ReliabilityPolicy.RELIABLE for each in publishers),
        )
        if kind != self._kind:
            self.close()
            self._kind = kind
            self._subscription = self._subscribe()

    def close(self) -> None:
        self._node.destroy_subscription(self._subscription)

    def _subscribe(self) -> Any:
        compressed, reliable = self._kind
        reliability = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        return self._node.create_subscription(
            CompressedImage if compressed else Image,
            self.topic,
            self._on_image,
            QoSProfile(depth=_QUEUE, reliability=reliability),
            callback_group=self._group,
        )
