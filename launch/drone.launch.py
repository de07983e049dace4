"""The node on an aircraft, or with sim:=true in the built-in simulator."""

import socket
import sys
from pathlib import Path

from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.events.process import ProcessExited
from launch.substitutions import TextSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import Action, LaunchContext, LaunchDescription
from navblip_ros.ros.environment import node_environment

# Left empty, each takes its value from params_file or else from the node's default.
PARAMETERS = {
    "image_topic": "The camera's Image or CompressedImage topic",
    "camera_info_topic": "Its CameraInfo topic, if not beside the image",
    "fcu_url": "The MAVLink link, such as udp://127.0.0.1:14540 or serial:///dev/ttyTHS1:921600",
    "telemetry": "Where attitude and position come from: mavlink or topics",
    "prompts": "What to look for, separated by commas",
    "target": "The prompt or track id to fly after",
    "behavior": "follow, hover, goto or search",
    "model": "auto, nano, open or a model folder",
    "backend": "auto, tensorrt, cuda or cpu",
    "params_file": "A YAML file of parameters",
    "record": "true records a bag for navblip replay",
}
OWN = {
    "namespace": ("", "A namespace for this aircraft"),
    "use_sim_time": ("false", "Follow /clock"),
    "sim": ("false", "Fly in the built-in simulator"),
}


def generate_launch_description() -> LaunchDescription:
    arguments = {name: ("", about) for name, about in PARAMETERS.items()} | OWN
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value=default, description=about)
                for name, (default, about) in arguments.items()
            ),
            OpaqueFunction(function=_nodes),
        ]
    )


def _nodes(context: LaunchContext) -> list[Action]:
    given = context.launch_configurations
    names = set(PARAMETERS)
    # Any parameter may be typed after this file's name, and the node refuses a misspelt one.
    # Under another launch file, the command line is that file's.
    if any(Path(word).name == Path(__file__).name for word in sys.argv):
        names |= {word.partition(":=")[0] for word in context.argv} - set(OWN)
    parameters = {name: given[name] for name in names if given.get(name)}
    if not _flag(given, "sim"):
        return [_node("navblip_node", given["namespace"], parameters, _flag(given, "use_sim_time"))]
    # Only here, since it brings numpy into the launching process.
    from navblip_ros.sim.standin_pilot import ENGAGE_CHANNEL

    # Set last, and engaged by the stand-in's own RC switch: a rehearsal cannot reach an aircraft.
    wiring = {
        "fcu_url": f"udpin:127.0.0.1:{_free_port()}",
        "telemetry": "mavlink",
        "image_topic": "navblip_sim/image_raw",
        "camera_info_topic": "navblip_sim/camera_info",
        "camera_delay_s": "0",
        "engage_channel": str(ENGAGE_CHANNEL),
    }
    if clashes := sorted(wiring.keys() & parameters.keys()):
        raise RuntimeError(f"sim:=true sets {', '.join(clashes)} itself; leave that out")
    if not {"prompts", "queries_file", "params_file"} & parameters.keys():
        parameters["prompts"] = "car,person"
    # Rehearsed finds must not be taken for real ones.
    parameters.setdefault("finds_folder", "~/navblip/sim-finds")
    own_clock = [("/clock", "navblip_sim/clock")]
    return [
        _node("navblip_node", given["namespace"], parameters | wiring, True, own_clock),
        _node("sim_node", given["namespace"], parameters | wiring, use_sim_time=False),
    ]


def _node(
    executable: str,
    namespace: str,
    texts: dict[str, str],
    use_sim_time: bool,
    remappings: list[tuple[str, str]] | None = None,
) -> Node:
    # Values stay text until the node's schema reads them, or the prompt "no" would turn into False.
    parameters = {
        name: ParameterValue(TextSubstitution(text=text), value_type=str)
        for name, text in texts.items()
    }
    return Node(
        package="navblip_ros",
        executable=executable,
        namespace=namespace,
        parameters=[{**parameters, "use_sim_time": use_sim_time}],
        remappings=remappings,
        additional_env=node_environment(),
        output="screen",
        output_format="{line}",
        on_exit=_stop_all,
    )


def _stop_all(event: ProcessExited, context: LaunchContext) -> Action | None:
    if context.is_shutdown:
        return None
    if event.returncode:
        # Raising is the only way to a failing exit status, which systemd needs.
        raise RuntimeError(f"{event.process_name} stopped; its message is above")
    return Shutdown()


def _flag(given: dict[str, str], name: str) -> bool:
    if given[name].lower() not in ("true", "false", "1", "0"):
        raise RuntimeError(f"{name} must be true or false, not '{given[name]}'")
    return given[name].lower() in ("true", "1")


def _free_port() -> int:
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
