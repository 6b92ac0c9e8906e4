# `make demo` and `make test` set everything up themselves. They need Linux on x86_64, Python 3.10
# or later with venv and its headers, and a C++ compiler; they need no ROS installation.

PYTHON ?= python3
VENV := $(CURDIR)/.venv
export PATH := $(VENV)/bin:$(PATH)
export AMENT_PREFIX_PATH := $(VENV)
export ROS_AUTOMATIC_DISCOVERY_RANGE := LOCALHOST
export DATA
unexport PYTHONPATH PYTHONDONTWRITEBYTECODE _ROS_WHEELS_BOOTSTRAP_COMPLETE

.PHONY: test-nodes test-rest test-slow compiled setup demo test lint

setup: .venv/packages .venv/messages

# Byte-compiling all of torch would take longer than doing so for what is imported.
.venv/packages: setup.py .dev/requirements.txt
	test -x .venv/bin/python || $(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --no-compile -r .dev/requirements.txt -e .
	touch $@

.venv/messages: .venv/packages
	cmake -S .dev/tf2_msgs -B .venv/tf2_msgs --log-level=ERROR -Wno-dev -DBUILD_TESTING=OFF \
		"-DCMAKE_PREFIX_PATH=$(VENV)" "-DCMAKE_INSTALL_PREFIX=$(VENV)" \
		"-DPython3_EXECUTABLE=$(VENV)/bin/python" > .venv/tf2_msgs.log
	cmake --build .venv/tf2_msgs --parallel 2 --target install >> .venv/tf2_msgs.log
	touch $@

demo: setup
	.venv/bin/gyronet demo $${DATA:+"$$DATA"}

lint: .venv/packages
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy gyronet_ros

compiled: .venv/packages
	.venv/bin/gyronet compile

test: .venv/packages
	$(MAKE) --jobs 2 --output-sync compiled .venv/messages lint
	$(MAKE) --jobs 2 --keep-going --output-sync test-nodes test-rest

# The nodes' tests mostly wait, but must never wait for a core.
test-nodes:
	.venv/bin/python -m pytest -p no:cacheprovider test/ros

test-rest:
	nice -n 15 .venv/bin/python -m pytest --ignore test/ros -m "not slow" -n 2 --dist loadscope --no-loadscope-reorder

test-slow: setup compiled
	.venv/bin/python -m pytest --ignore test/ros -m slow -n 2 --dist loadscope
