// Generated from masheev_django/templatetags/_strings.py.
export const english = {
  tool_open_page: "Open page",
  tool_read_page: "Read page",
  tool_fill_form: "Fill form",
  filled: "The assistant filled in the marked fields. Please check them.",
  undoFill: "Undo",
  keepFill: "Keep",
  leavePage: "Leave this page? What you have entered here may be lost.",
};
