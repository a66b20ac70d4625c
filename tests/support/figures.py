"""What makes a figure legible, checked by the boxes of its parts."""

import itertools


def tick_labels(axis):
    low, high = sorted(axis.get_view_interval())
    labels = (tick.label1 for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high)
    return [label for label in labels if label.get_visible() and label.get_text()]


def assert_legible(figure):
    """Nothing is clipped, tiny or squeezed, and no text or legend lies on another or on a panel."""
    figure.draw_without_rendering()
    panels = [ax for ax in figure.axes if ax.get_label() != "<colorbar>"]
    legends = [*figure.legends, *filter(None, (ax.get_legend() for ax in panels))]
    texts = list(figure.texts)
    for ax in figure.axes:
        texts += [ax.title, ax.xaxis.label, ax.yaxis.label]
        texts += tick_labels(ax.xaxis) + tick_labels(ax.yaxis)
    texts = [text for text in texts if text.get_text()]
    boxes = [(part, part.get_window_extent().padded(-0.1)) for part in (*texts, *legends, *panels)]
    for part, box in boxes:
        assert figure.bbox.count_contains(box.corners()) == 4, f"{part} is clipped"
    for (first, one), (second, other) in itertools.combinations(boxes, 2):
        assert not one.overlaps(other), f"{first} lies on {second}"
    texts += [text for legend in legends for text in legend.get_texts()]
    assert min(text.get_fontsize() for text in texts) >= 8
    assert min(min(ax.bbox.size) for ax in panels) >= 0.9 * figure.dpi
