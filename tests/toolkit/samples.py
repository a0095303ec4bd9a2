ARTICLE = """<!doctype html><html><head><title>Caring for lamps</title>
<script>var tracker = "spy";</script><style>p { color: red }</style></head><body>
<nav><a href="/">Home</a> <a href="/basket">Basket</a></nav>
<article><h1>Lamp care</h1>
<p>Dust the shade once a week with a dry cloth, and never use water near the socket. A café lamp
that stays on all day needs it more often, since warm air carries dust up to the bulb.</p>
<h2>Bulbs</h2>
<p>Use an E27 bulb of nine watts at most. Let the old one cool for ten minutes before you unscrew
it, and take it to a <a href="/recycling">recycling point</a> and not to the bin.</p>
</article><footer>Copyright and cookie settings</footer></body></html>"""


def pdf(*pages):
    """A PDF with a line of text on each page."""
    kids = " ".join(f"{4 + 2 * at} 0 R" for at in range(len(pages)))
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for text in pages:
        drawing = f"BT /F 12 Tf 20 100 Td ({text}) Tj ET"
        objects += [
            "<</Type/Page/Parent 2 0 R/MediaBox[0 0 400 200]/Resources<</Font<</F 3 0 R>>>>"
            f"/Contents {len(objects) + 2} 0 R>>",
            f"<</Length {len(drawing)}>>\nstream\n{drawing}\nendstream",
        ]
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{each}\nendobj\n"
    trailer = f"trailer<</Size {len(objects) + 1}/Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF"
    return (body + table + trailer).encode()
