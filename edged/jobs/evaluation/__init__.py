"""Error rates on labelled prints, the report that shows them, and pictures of the stages."""
