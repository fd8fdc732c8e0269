"""The public calls. Each checks its keywords, opens a context, and joins the layers below."""
