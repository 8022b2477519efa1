"""What the pipelines of all forges share."""

COLLECT_STAGING = (
    "mkdir -p build_output/store && for staged in outputs/store/staging "
    "outputs/*/store/staging; do "
    '[ ! -d "$staged" ] || cp -r "$staged" build_output/store/; done'
)
"""Without a staging bucket, staged files travel as CI artifacts."""
