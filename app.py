"""`streamlit run app.py [-- [--no-key] TOKENIZER_OR_PARENT_DIR...]`"""

import sys
from pathlib import Path

import streamlit as st

from tokviz.ui.server import Server

# Under another launcher, such as a test runner, the arguments are not ours.
words = sys.argv[1:] if Path(sys.argv[0]).name == Path(__file__).name else []
server = Server([word for word in words if word != "--no-key"], "--no-key" in words)
app = st.App(
    server.script, routes=server.routes, middleware=server.middleware, lifespan=server.lifespan
)
