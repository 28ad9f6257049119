"""What each name in the text stands for, and the features that follow from that."""
