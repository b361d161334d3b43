"""`streamlit run app.py [-- TOKENIZER_OR_PARENT_DIR...]`"""

import sys
from pathlib import Path

from tokviz.ui.app import main

# Under another launcher, such as a test runner, the arguments are not ours.
main(sys.argv[1:] if Path(sys.argv[0]).name == Path(__file__).name else [])
