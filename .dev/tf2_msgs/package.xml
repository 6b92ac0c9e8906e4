<?xml version="1.0"?>
<package format="3">
  <name>tf2_msgs</name>
  <version>0.0.1</version>
  <description>The type of /tf, for the development environment: no wheel has it</description>
  <maintainer email="gyronet_ros@example.org">The gyronet_ros project</maintainer>
  <license>Apache-2.0</license>
  <buildtool_depend>ament_cmake</buildtool_depend>
  <buildtool_depend>rosidl_default_generators</buildtool_depend>
  <depend>geometry_msgs</depend>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
