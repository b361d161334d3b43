"""`streamlit run app.py [-- TOKENIZER_OR_PARENT_DIR...]`"""

import sys
from pathlib import Path

import streamlit as st

from tokviz.ui.server import Server

# Under another launcher, such as a test runner, the arguments are not ours.
server = Server(sys.argv[1:] if Path(sys.argv[0]).name == Path(__file__).name else [])
app = st.App(server.script, routes=server.routes, lifespan=server.lifespan)
